# Generated from the models in p4fleet_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: p4states.p4fleet.io
spec:
  group: p4fleet.io
  scope: Namespaced
  names:
    kind: P4State
    plural: p4states
    singular: p4state
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    selectableFields: []
    additionalPrinterColumns:
    - name: Keeper
      type: string
      jsonPath: .spec.keeper
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: 'Internal to p4fleet: a part of what clients wrote to a P4Program.'
        required:
        - spec
        properties:
          spec:
            properties:
              version:
                default: 1
                description: Of this format.
                maximum: 1
                minimum: 1
                type: integer
              keeper:
                description: The agent that wrote it.
                type: string
              heir:
                type: string
                description: The agent that has the program now, if that is another. Only the controller sets it.
              data:
                description: Base64. In the head, the latest segment; in any other, a part of one. A segment is
                  records in JSON lines and zlib.
                type: string
              segments:
                default: []
                description: 'In the head, which has the program''s UID as its name: the parts of each earlier segment.'
                items:
                  items:
                    type: string
                  type: array
                type: array
              isFinal:
                default: false
                description: 'In the head: whether its keeper has given the program up, so that no write is missing.'
                type: boolean
            required:
            - keeper
            - data
            type: object
            description: What is kept.
