# UNTESTED: no cluster has run this file.
# One pod for each of three partitions. A pod that replaces a failed one continues its run. It needs:
#   kubectl create configmap piton-packages --from-file=deploy/airflow/dags/partition.yaml
#   kubectl create secret generic piton --from-literal=WAREHOUSE_URL=postgres://... \
#       --from-literal=PITON_CHECKPOINT=postgres://...
# and a ReadOnlyMany volume claim `sales` with the files inbox/DAY/0.csv, 1.csv and 2.csv.
apiVersion: batch/v1
kind: Job
metadata:
  name: sales-2026-03-01
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 5
  # Not while the old pod is still terminating, which PITON_TAKE_OVER relies on.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # An eviction is not the load's fault, and uses up no retry.
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      # No such package, an invalid one, or a bad command line.
      - action: FailJob
        onExitCodes: { operator: In, values: [4, 5, 6] }
  template:
    spec:
      restartPolicy: Never
      securityContext: { runAsNonRoot: true }
      containers:
        - name: piton
          # Built from deploy/Dockerfile; put your registry before the name.
          image: piton:0.1.0
          args:
            - run
            - /packages/partition.yaml
            - --run-key=$(DAY)-$(PARTITION)
            - --set=day=$(DAY)
            - --set=region=$(PARTITION)
            - --set=inbox=/sales/inbox
          env:
            - { name: DAY, value: "2026-03-01" }
            # Lets a pod go on after one that was killed inside a program or while it wrote a file.
            - { name: PITON_TAKE_OVER, value: "true" }
            - name: PARTITION
              valueFrom:
                fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" }
          envFrom: [{ secretRef: { name: piton } }]
          resources:
            requests: { cpu: "1", memory: 256Mi }
          volumeMounts:
            - { name: packages, mountPath: /packages, readOnly: true }
            - { name: sales, mountPath: /sales, readOnly: true }
      volumes:
        - { name: packages, configMap: { name: piton-packages } }
        - { name: sales, persistentVolumeClaim: { claimName: sales } }
