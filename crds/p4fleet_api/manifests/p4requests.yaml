# Generated from the models in p4fleet_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: p4requests.p4fleet.io
spec:
  group: p4fleet.io
  scope: Namespaced
  names:
    kind: P4Request
    plural: p4requests
    singular: p4request
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .spec.agent
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Internal to the `p4fleet` command.
        required:
        - spec
        properties:
          spec:
            properties:
              agent:
                default: ''
                description: 'The agent that should answer. Empty: the controller.'
                type: string
              logs:
                properties:
                  program:
                    description: A P4Program of the request's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  previous:
                    default: false
                    description: Read the log of the switch that ran before this one.
                    type: boolean
                  wait:
                    default: false
                    description: If there is nothing new, wait a while for it.
                    type: boolean
                  cursors:
                    additionalProperties:
                      type: string
                    default: {}
                    description: From the last answer, to get only what came after it.
                    type: object
                required:
                - program
                type: object
                description: Asks for a program's logs.
              traffic:
                default: false
                description: Asks for the frame counts of the namespace's programs.
                type: boolean
              explain:
                properties:
                  kind:
                    description: Pod or P4Program.
                    type: string
                  name:
                    description: Its name in the request's namespace.
                    type: string
                  manifest:
                    maxLength: 1048576
                    type: string
                    description: The object as JSON, if it is not applied yet.
                required:
                - kind
                - name
                type: object
                description: Asks where a workload would go.
              stream:
                properties:
                  program:
                    description: A P4Program of the request's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  purpose:
                    description: What the stream carries.
                    enum:
                    - deploy
                    - control
                    - inspect
                    - write
                    - reset
                    - read
                    - capture
                    - trace
                    type: string
                  certificate:
                    description: The caller's, as PEM. Only the holder of its key can open the stream.
                    maxLength: 4096
                    type: string
                  port:
                    type: integer
                    description: 'For capture: the P4 number of the port.'
                  name:
                    maxLength: 1024
                    type: string
                    description: 'For read: a table, counter, register or meter. Default: all of them.'
                required:
                - program
                - purpose
                - certificate
                type: object
                description: Asks for an encrypted connection to a program.
            type: object
            description: The question.
          status:
            properties:
              error:
                type: string
                description: Why there is no answer.
              isFull:
                type: boolean
                description: Whether that is because the program has as many such streams as it may.
              logs:
                properties:
                  text:
                    description: What was printed.
                    type: string
                  cursors:
                    additionalProperties:
                      type: string
                    description: Where each log was read up to.
                    type: object
                  more:
                    description: Whether the text was cut short.
                    type: boolean
                required:
                - text
                - cursors
                type: object
                description: The answer to logs.
              traffic:
                additionalProperties:
                  properties:
                    ports:
                      additionalProperties:
                        description: Counted since the switch was launched, so only for kernel ports.
                        properties:
                          received:
                            description: Frames that came in.
                            type: integer
                          sent:
                            description: Frames that went out.
                            type: integer
                        required:
                        - received
                        - sent
                        type: object
                      description: By port.
                      type: object
                    dropped:
                      type: integer
                      description: Frames that were dropped. Absent if any port or any reason is not counted.
                    drops:
                      additionalProperties:
                        type: integer
                      description: 'The same by reason: program, noSuchPort, ringFull, tooLong, tooShort, portRefused
                        or receiveError.'
                      type: object
                  required:
                  - ports
                  type: object
                type: object
                description: The answer to traffic, by program.
              explain:
                properties:
                  node:
                    type: string
                    description: The winner.
                  message:
                    description: The outcome in a sentence.
                    type: string
                  nominatedNode:
                    type: string
                    description: With no winner, where it would preempt.
                  victims:
                    description: Who would go there, the most important first.
                    items:
                      properties:
                        kind:
                          description: Pod or P4Program.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                        name:
                          type: string
                          description: As NAMESPACE/NAME. The controller tells it only for the request's own namespace.
                        priority:
                          description: Its priority.
                          type: integer
                      required:
                      - kind
                      - uid
                      - priority
                      type: object
                    type: array
                  weights:
                    additionalProperties:
                      type: number
                    description: Of the scorers that apply.
                    type: object
                  nodes:
                    description: Every node, by name.
                    items:
                      properties:
                        name:
                          description: The node.
                          type: string
                        rejected:
                          type: string
                          description: Why it is out.
                        filter:
                          type: string
                          description: The filter that said so.
                        curable:
                          type: boolean
                          description: Whether evicting other workloads could cure that rejection.
                        scores:
                          additionalProperties:
                            type: number
                          description: From each scorer that applies, 0 to 100, before weighting.
                          type: object
                        total:
                          type: number
                          description: The weighted sum.
                      required:
                      - name
                      type: object
                    type: array
                required:
                - message
                type: object
                description: The answer to explain.
              stream:
                properties:
                  certificate:
                    description: The agent's, as PEM.
                    type: string
                  host:
                    description: The agent's address.
                    type: string
                  port:
                    description: The agent's HTTP port.
                    type: integer
                  path:
                    description: Of the WebSocket. It can be opened once, and only soon.
                    type: string
                  pod:
                    type: string
                    description: The agent's pod as NAMESPACE/NAME, by which the API server's proxy reaches it.
                required:
                - certificate
                - host
                - port
                - path
                type: object
                description: The answer to stream.
            type: object
            description: The answer.
