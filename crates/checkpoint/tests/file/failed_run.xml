<DTS:Checkpoint xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:PackageID="{0A1B2C3D-0000-4000-8000-00000000ABCD}" xmlns:piton="urn:piton:checkpoint" piton:Version="1" piton:Ticket="4">
  <DTS:Variables DTS:ContID="{0A1B2C3D-0000-4000-8000-00000000ABCD}">
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="7" piton:Null="true"></DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">day</DTS:Property>
      <piton:Initial DTS:DataType="7" piton:Null="true"></piton:Initial>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="8">north</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">region</DTS:Property>
      <piton:Initial DTS:DataType="8">north</piton:Initial>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="3">41</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">rows</DTS:Property>
      <piton:Initial DTS:DataType="3">0</piton:Initial>
      <piton:Writer Key="/Fetch"/>
    </DTS:Variable>
  </DTS:Variables>
  <DTS:Container DTS:ContID="Fetch" DTS:Result="0" DTS:PrecedenceMap=""/>
  <piton:Step Key="/Fetch" name="Fetch">
    <piton:verdict outcome="succeeded" ticket="2"/>
  </piton:Step>
  <piton:Step Key="/Stage/Load" name="Stage\Load">
    <piton:verdict outcome="failed" ticket="4" ends_attempt="true"/>
  </piton:Step>
</DTS:Checkpoint>
