parameters: { day: { type: date }, region: { type: text } }
steps:
  - { name: Mark, mkdir: "{{ @region }}-{{ @day }}" }
