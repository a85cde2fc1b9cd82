# Generated from the models in p4fleet_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: p4programs.p4fleet.io
spec:
  group: p4fleet.io
  scope: Namespaced
  names:
    kind: P4Program
    plural: p4programs
    singular: p4program
    shortNames:
    - p4
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .status.agent
    - jsonPath: .status.move.agent
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Node
      type: string
      jsonPath: .status.node
    - name: Latency
      type: number
      jsonPath: .status.latency.totalMs
      description: Of the latest deploy, in ms.
    - name: Moving to
      type: string
      jsonPath: .status.movingTo
      priority: 1
    - name: Ports
      type: string
      jsonPath: .status.ports
      priority: 1
    - name: Restarts
      type: integer
      jsonPath: .status.restartCount
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A P4 program that p4fleet places on a node, compiles there and keeps forwarding.
        required:
        - spec
        properties:
          spec:
            properties:
              source:
                properties:
                  inline:
                    maxLength: 1048576
                    minLength: 1
                    type: string
                    description: The program's text.
                  configMapRef:
                    properties:
                      name:
                        description: A ConfigMap in the program's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: 'The key of the file. For a source, the other keys lie beside it, for #include.'
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required: &id005
                    - name
                    - key
                    type: object
                    description: The program's files in a ConfigMap. Editing it deploys again.
                  nodePath:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: A file on the node, relative to the t4p4s checkout or another root that its admin
                      allows.
                type: object
                x-kubernetes-validations:
                - message: give exactly one of inline, configMapRef and nodePath
                  rule: 'has(self.inline) ? !has(self.configMapRef) && !has(self.nodePath) : has(self.configMapRef)
                    != has(self.nodePath)'
                - message: nodePath must be relative and without '..', as in examples/reflector.p4
                  rule: '!has(self.nodePath) || !self.nodePath.matches(''^/|(^|/)[.][.](/|$)'')'
                description: Where the program comes from. Leave it out for a t4p4s example, or for a simple_switch
                  that waits for a push.
              compilerCommand:
                default: ./t4p4s.sh model=v1model
                description: The compiler (t4p4s.sh, p4c-bm2-ss, p4c, p4c-dpdk, p4fleet-swxc or simple_switch) and
                  its options, but no file.
                maxLength: 4096
                minLength: 1
                type: string
              toolchain:
                maxLength: 1200
                pattern: ^((oci-archive:|docker-archive:)/[^@\n]+|((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][-A-Za-z0-9.]*)(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?)(@sha256:[0-9a-f]{64})?$
                type: string
                description: An image that the admin has listed, or "node" for a node's own. By default, the first
                  that has the compiler.
              portCount:
                maximum: 16
                minimum: 0
                type: integer
                description: 'How many of the node''s free ports to take. With no ports either: two.'
              ports:
                items:
                  maxLength: 32
                  minLength: 1
                  type: string
                maxItems: 16
                minItems: 1
                type: array
                description: The node's ports to take, by interface name or PCI address, in the order of their P4
                  numbers.
                x-kubernetes-list-type: set
              virtualPorts:
                maximum: 16
                minimum: 0
                type: integer
                description: How many ports it has for P4Links. They are numbered after the node's, and portCount
                  may then be 0.
              firstPort:
                maximum: 495
                minimum: 0
                type: integer
                description: The P4 number of the first port; by default 0. The P4 tutorials count from 1.
              cpuPort:
                maximum: 510
                minimum: 0
                type: integer
                description: The P4 number of the port to the P4Runtime client, for packet-in and packet-out; by
                  default there is none.
              resources:
                properties:
                  cores:
                    default: 1
                    description: CPUs that the switch gets to itself; or a share, such as 100m, of those that no
                      switch has to itself.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                  memory:
                    default: 512Mi
                    description: Ordinary memory. Without hugepages, this is DPDK's heap.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                  hugepages:
                    default: '0'
                    description: Bytes of 2 MiB pages. If any, they are DPDK's heap.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-validations: &id009
                - message: cores must be a whole number from 1 to 128, or a share of one CPU, such as 100m
                  rule: self.cores == 1 || string(self.cores).matches('^(([1-9][0-9]?|1[01][0-9]|12[0-8])(000m)?|[1-9][0-9]{0,2}m|0[.][0-9]{0,2}[1-9]0*)$')
                - message: memory must be a quantity of at least 64Mi, such as 512Mi or 2Gi
                  rule: self.memory == '512Mi' || string(self.memory).matches('^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$')
                    && isQuantity(string(self.memory)) && !quantity(string(self.memory)).isLessThan(quantity('64Mi'))
                - message: hugepages is in bytes, not pages, and must be a multiple of 2Mi, such as 512Mi
                  rule: self.hugepages == '0' || string(self.hugepages).matches('^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$')
                    && isQuantity(string(self.hugepages)) && quantity(string(self.hugepages)).isInteger() && quantity(string(self.hugepages)).asInteger()
                    >= 0 && quantity(string(self.hugepages)).asInteger() % 2097152 == 0
                default:
                  cores: 1
                  memory: 512Mi
                  hugepages: '0'
                description: What the switch needs of its node.
              nodeName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: Only this node.
              nodeSelector:
                additionalProperties:
                  type: string
                type: object
                description: Only nodes with these labels.
              affinity:
                properties:
                  nodeAffinity:
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            description: A node must match one of these.
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: &id001
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Lt
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: &id002
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  description: Requirements on the node's labels.
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements on metadata.name.
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                        description: Only these nodes.
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            weight:
                              description: How much this preference counts, 1 to 100.
                              maximum: 100
                              minimum: 1
                              type: integer
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements on the node's labels.
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements on metadata.name.
                              type: object
                              description: The nodes to prefer.
                          required:
                          - weight
                          - preference
                          type: object
                        type: array
                        description: These nodes if possible.
                    type: object
                    description: Nodes to run on.
                  podAffinity:
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            topologyKey:
                              description: Nodes with the same value of this label count as one place.
                              type: string
                            labelSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                  description: Labels that must all be there.
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements that must all hold.
                              type: object
                              description: The pods and programs meant.
                            namespaces:
                              items:
                                type: string
                              type: array
                              description: 'Their namespaces. With no namespaceSelector either: the program''s own.'
                            namespaceSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                  description: Labels that must all be there.
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements that must all hold.
                              type: object
                              description: Their namespaces, by label.
                          required: &id003
                          - topologyKey
                          type: object
                        type: array
                        description: Terms that must all hold.
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            weight:
                              description: How much this preference counts, 1 to 100.
                              maximum: 100
                              minimum: 1
                              type: integer
                            podAffinityTerm:
                              properties:
                                topologyKey:
                                  description: Nodes with the same value of this label count as one place.
                                  type: string
                                labelSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                      description: Labels that must all be there.
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The label.
                                            type: string
                                          operator:
                                            description: How it relates to the values. Gt and Lt are for nodes.
                                            enum: *id001
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            description: The values to compare with.
                                        required: *id002
                                        type: object
                                      type: array
                                      description: Requirements that must all hold.
                                  type: object
                                  description: The pods and programs meant.
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  description: 'Their namespaces. With no namespaceSelector either: the program''s
                                    own.'
                                namespaceSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                      description: Labels that must all be there.
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The label.
                                            type: string
                                          operator:
                                            description: How it relates to the values. Gt and Lt are for nodes.
                                            enum: *id001
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            description: The values to compare with.
                                        required: *id002
                                        type: object
                                      type: array
                                      description: Requirements that must all hold.
                                  type: object
                                  description: Their namespaces, by label.
                              required: *id003
                              type: object
                              description: The pods and programs meant, and what counts as one place.
                          required: &id004
                          - weight
                          - podAffinityTerm
                          type: object
                        type: array
                        description: Terms that should hold.
                    type: object
                    description: Pods and programs to run beside.
                  podAntiAffinity:
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            topologyKey:
                              description: Nodes with the same value of this label count as one place.
                              type: string
                            labelSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                  description: Labels that must all be there.
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements that must all hold.
                              type: object
                              description: The pods and programs meant.
                            namespaces:
                              items:
                                type: string
                              type: array
                              description: 'Their namespaces. With no namespaceSelector either: the program''s own.'
                            namespaceSelector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                  description: Labels that must all be there.
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        type: string
                                      operator:
                                        description: How it relates to the values. Gt and Lt are for nodes.
                                        enum: *id001
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        description: The values to compare with.
                                    required: *id002
                                    type: object
                                  type: array
                                  description: Requirements that must all hold.
                              type: object
                              description: Their namespaces, by label.
                          required: *id003
                          type: object
                        type: array
                        description: Terms that must all hold.
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            weight:
                              description: How much this preference counts, 1 to 100.
                              maximum: 100
                              minimum: 1
                              type: integer
                            podAffinityTerm:
                              properties:
                                topologyKey:
                                  description: Nodes with the same value of this label count as one place.
                                  type: string
                                labelSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                      description: Labels that must all be there.
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The label.
                                            type: string
                                          operator:
                                            description: How it relates to the values. Gt and Lt are for nodes.
                                            enum: *id001
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            description: The values to compare with.
                                        required: *id002
                                        type: object
                                      type: array
                                      description: Requirements that must all hold.
                                  type: object
                                  description: The pods and programs meant.
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  description: 'Their namespaces. With no namespaceSelector either: the program''s
                                    own.'
                                namespaceSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                      description: Labels that must all be there.
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The label.
                                            type: string
                                          operator:
                                            description: How it relates to the values. Gt and Lt are for nodes.
                                            enum: *id001
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            description: The values to compare with.
                                        required: *id002
                                        type: object
                                      type: array
                                      description: Requirements that must all hold.
                                  type: object
                                  description: Their namespaces, by label.
                              required: *id003
                              type: object
                              description: The pods and programs meant, and what counts as one place.
                          required: *id004
                          type: object
                        type: array
                        description: Terms that should hold.
                    type: object
                    description: Pods and programs to keep away from.
                type: object
                description: As for a pod.
              tolerations:
                items:
                  properties:
                    key:
                      type: string
                      description: The taint's key. None, with operator Exists, tolerates every taint.
                    operator:
                      enum:
                      - Equal
                      - Exists
                      type: string
                      description: Equal (the default) compares the value; Exists does not.
                    value:
                      type: string
                      description: The taint's value.
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      - ''
                      type: string
                      description: 'The taint''s effect. None: any.'
                    tolerationSeconds:
                      type: integer
                      description: 'For NoExecute: how long the reservation pod, and so the program, stays.'
                  type: object
                type: array
                description: As for a pod.
              priorityClassName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: Higher priority is placed first, and may preempt pods and programs of lower priority.
              schedulerName:
                default: p4fleet
                description: 'Any other than p4fleet: that scheduler picks among the nodes that can run the program.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: If true, the program is placed and compiled, but not launched.
                type: boolean
              stateOnEdit:
                enum:
                - Keep
                - Reset
                type: string
                description: Whether registers and counters go on through an edit, as they do by default. A move
                  always keeps them.
              entriesFrom:
                properties:
                  configMapRef:
                    properties:
                      name:
                        description: A ConfigMap in the program's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: 'The key of the file. For a source, the other keys lie beside it, for #include.'
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required: *id005
                    type: object
                    description: The file. Editing it changes the entries of the running switch.
                required:
                - configMapRef
                type: object
                description: 'A file of entries: a YAML list like tableEntries, the P4 tutorials'' runtime JSON,
                  or simple_switch_CLI commands.'
              tableEntries:
                items:
                  oneOf:
                  - required:
                    - action
                  - required:
                    - actions
                  properties:
                    table:
                      description: The table, as the P4 source names it. The end of a name is enough where that
                        is clear.
                      maxLength: 256
                      minLength: 1
                      type: string
                    match:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      type: object
                      description: 'By key field: a number, MAC or IP address, with /PREFIX for lpm or &&&MASK for
                        ternary.'
                    priority:
                      maximum: 65535
                      minimum: 0
                      type: integer
                      description: In a table with a ternary key. The highest wins.
                    default:
                      type: boolean
                      description: If true, this is the table's default action.
                    action:
                      maxLength: 256
                      minLength: 1
                      type: string
                      description: One of the table's actions.
                    params:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      type: object
                      description: By the action's parameter.
                    actions:
                      items:
                        properties:
                          action:
                            description: One of the table's actions.
                            maxLength: 256
                            minLength: 1
                            type: string
                          params:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            type: object
                            description: By the action's parameter.
                          weight:
                            default: 1
                            description: Its share of the flows, beside the others'.
                            maximum: 4096
                            minimum: 1
                            type: integer
                        required:
                        - action
                        type: object
                      maxItems: 256
                      type: array
                      description: In place of action, for a table with an action selector, which picks one of them
                        for each frame.
                  required:
                  - table
                  type: object
                maxItems: 10000
                type: array
                description: They are in place before Ready, and replace those of entriesFrom with the same key.
                  Changing them never recompiles.
              multicastGroups:
                items:
                  properties:
                    id:
                      description: What the program names it by.
                      maximum: 65535
                      minimum: 0
                      type: integer
                    ports:
                      items:
                        maximum: 510
                        minimum: 0
                        type: integer
                      maxItems: 512
                      type: array
                      description: The P4 numbers of the ports that each get a copy.
                    replicas:
                      items:
                        properties:
                          port:
                            description: The P4 number of the port.
                            maximum: 510
                            minimum: 0
                            type: integer
                          instance:
                            default: 0
                            description: What egress sees as egress_rid.
                            maximum: 65535
                            minimum: 0
                            type: integer
                        required: &id006
                        - port
                        type: object
                      maxItems: 512
                      type: array
                      description: In place of ports, to give each copy an instance.
                  required: &id007
                  - id
                  type: object
                  x-kubernetes-validations: &id008
                  - message: give either ports or replicas
                    rule: has(self.ports) != has(self.replicas)
                maxItems: 1024
                type: array
                description: For mcast_grp. Like entries, they replace those of entriesFrom with the same id, and
                  never recompile.
              cloneSessions:
                items:
                  properties:
                    id:
                      description: What the program names it by.
                      maximum: 65535
                      minimum: 0
                      type: integer
                    ports:
                      items:
                        maximum: 510
                        minimum: 0
                        type: integer
                      maxItems: 512
                      type: array
                      description: The P4 numbers of the ports that each get a copy.
                    replicas:
                      items:
                        properties:
                          port:
                            description: The P4 number of the port.
                            maximum: 510
                            minimum: 0
                            type: integer
                          instance:
                            default: 0
                            description: What egress sees as egress_rid.
                            maximum: 65535
                            minimum: 0
                            type: integer
                        required: *id006
                        type: object
                      maxItems: 512
                      type: array
                      description: In place of ports, to give each copy an instance.
                  required: *id007
                  type: object
                  x-kubernetes-validations: *id008
                maxItems: 1024
                type: array
                description: For clone, likewise.
            type: object
            x-kubernetes-validations:
            - message: give ports or portCount, not both
              rule: '!(has(self.ports) && has(self.portCount))'
            - message: portCount may be 0 only with virtualPorts
              rule: '!has(self.portCount) || self.portCount > 0 || has(self.virtualPorts) && self.virtualPorts >
                0'
            - message: a program may have 16 ports in all, the node's and virtual ones
              rule: '!has(self.virtualPorts) || self.virtualPorts + (has(self.ports) ? size(self.ports) : has(self.portCount)
                ? self.portCount : 2) <= 16'
            - message: cpuPort is the number of one of the program's own ports; choose another, such as 510
              rule: '!has(self.cpuPort) || self.cpuPort < (has(self.firstPort) ? self.firstPort : 0) || self.cpuPort
                >= (has(self.firstPort) ? self.firstPort : 0) + (has(self.ports) ? size(self.ports) : has(self.portCount)
                ? self.portCount : 2) + (has(self.virtualPorts) ? self.virtualPorts : 0)'
            - message: give either source or a t4p4s example as :name in compilerCommand
              rule: has(self.source) != self.compilerCommand.matches('[[:space:]]["\']?::?[A-Za-z0-9_]') || self.compilerCommand.matches('^[[:space:]]*([^[:space:]]*/)?simple_switch([[:space:]]|$)')
            description: What to run, and where it may run.
          status:
            properties:
              phase:
                description: A summary of the conditions.
                enum:
                - Pending
                - Scheduled
                - Compiling
                - Suspended
                - Starting
                - Running
                - Failed
                type: string
              node:
                type: string
                description: Where the program is placed.
              movingTo:
                type: string
                description: During a move, the node that it is going to.
              leaving:
                properties:
                  cause:
                    description: Why, in one word.
                    enum:
                    - Asked
                    - Drained
                    - Preempted
                    - Rebalanced
                    type: string
                  message:
                    description: Why, for people.
                    type: string
                  to:
                    type: string
                    description: The only node that it may go to.
                  since:
                    description: When that was decided.
                    format: date-time
                    type: string
                required:
                - cause
                - message
                type: object
                description: Why it is to leave its node, until it has.
              move:
                description: The latest move. Internal, but for its failure.
                properties:
                  startedAt:
                    description: It also tells one move from the next.
                    format: date-time
                    type: string
                  generation:
                    description: Of the spec that the destination is to run.
                    type: integer
                  node:
                    type: string
                    description: The destination. Absent if there was none.
                  agent:
                    type: string
                    description: The destination's.
                  ports:
                    items:
                      type: string
                    type: array
                    description: On the destination.
                  grant:
                    properties:
                      resources:
                        properties:
                          cores:
                            description: CPUs that the switch gets to itself; or a share, such as 100m, of those
                              that no switch has to itself.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Ordinary memory. Without hugepages, this is DPDK's heap.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                          hugepages:
                            description: Bytes of 2 MiB pages. If any, they are DPDK's heap.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-validations: *id009
                        description: What is set aside on the node.
                      specHash:
                        description: Of the fields and annotations that the node was chosen for.
                        type: string
                      scheduleMs:
                        description: The first phase of the latest deploy.
                        type: number
                      coarse:
                        type: boolean
                        description: Whether scheduleMs counts from creationTimestamp.
                    required: &id010
                    - resources
                    - specHash
                    - scheduleMs
                    type: object
                    description: On the destination.
                  tried:
                    description: Where the moves before it have failed.
                    items:
                      type: string
                    type: array
                  failedAt:
                    format: date-time
                    type: string
                    description: When the controller gave it up.
                  certificate:
                    type: string
                    description: With which the destination asks for the state.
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
                        description: The agent's pod as NAMESPACE/NAME, by which the API server's proxy reaches
                          it.
                    required:
                    - certificate
                    - host
                    - port
                    - path
                    type: object
                    description: Where the source hands it over, to the holder of that certificate's key.
                  arrived:
                    properties:
                      generation:
                        description: The generation of the spec.
                        type: integer
                      sourceHash:
                        description: Of the source files.
                        type: string
                      recipe:
                        description: Hash of the source, the command and the file of entries.
                        type: string
                      artifact:
                        description: Key in the node's cache.
                        type: string
                      resources:
                        properties:
                          cores:
                            description: CPUs that the switch gets to itself; or a share, such as 100m, of those
                              that no switch has to itself.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Ordinary memory. Without hugepages, this is DPDK's heap.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                          hugepages:
                            description: Bytes of 2 MiB pages. If any, they are DPDK's heap.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-validations: *id009
                        description: What it was launched with.
                      entries:
                        description: Hash of its table entries.
                        type: string
                      ports:
                        description: The ports that it ran on.
                        items:
                          type: string
                        type: array
                      firstPort:
                        description: The P4 number of the first of them.
                        type: integer
                      virtualPorts:
                        description: How many ports for links follow them.
                        type: integer
                      pushed:
                        type: boolean
                        description: Whether its program is one that a client has pushed.
                      toolchain:
                        type: string
                        description: The image that it was compiled with and runs in, if any.
                    required: &id011
                    - generation
                    - sourceHash
                    - recipe
                    - artifact
                    - resources
                    - entries
                    type: object
                    description: What forwards on the destination, once it has all of the state.
                  failure:
                    type: string
                    description: Why the program stays where it was.
                required:
                - startedAt
                - generation
                type: object
              hasCells:
                type: boolean
                description: Whether it has had registers or counters, so that their loss is told. Internal.
              journalOn:
                type: string
                description: The node that has all that clients wrote. Any other gets it from the P4States. Internal.
              nominatedNode:
                type: string
                description: Where others are being preempted to make room for it.
              agent:
                type: string
                description: 'The agent in charge: that of the node, or the one that drives an SSH host.'
              scheduledAt:
                format: date-time
                type: string
                description: When the controller bound the latest deploy.
              ports:
                items:
                  type: string
                type: array
                description: Those of the newest spec, in the order of their P4 numbers. Until it forwards, those
                  of lastGood are in use.
              grant:
                properties:
                  resources:
                    properties:
                      cores:
                        description: CPUs that the switch gets to itself; or a share, such as 100m, of those that
                          no switch has to itself.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Ordinary memory. Without hugepages, this is DPDK's heap.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                      hugepages:
                        description: Bytes of 2 MiB pages. If any, they are DPDK's heap.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                    type: object
                    x-kubernetes-validations: *id009
                    description: What is set aside on the node.
                  specHash:
                    description: Of the fields and annotations that the node was chosen for.
                    type: string
                  scheduleMs:
                    description: The first phase of the latest deploy.
                    type: number
                  coarse:
                    type: boolean
                    description: Whether scheduleMs counts from creationTimestamp.
                required: *id010
                type: object
                description: The controller's note to the agent. Internal.
              cpus:
                items:
                  type: integer
                type: array
                description: The CPUs that the switch runs on.
              observedGeneration:
                type: integer
                description: The newest generation that the agent has taken up.
              sourceHash:
                type: string
                description: Of the source that runs, with its file of entries. A ConfigMap edit raises no generation,
                  but changes this.
              toolchain:
                type: string
                description: The image of what runs, by its digest. Absent for a node's own installation.
              lastGood:
                properties:
                  generation:
                    description: The generation of the spec.
                    type: integer
                  sourceHash:
                    description: Of the source files.
                    type: string
                  recipe:
                    description: Hash of the source, the command and the file of entries.
                    type: string
                  artifact:
                    description: Key in the node's cache.
                    type: string
                  resources:
                    properties:
                      cores:
                        description: CPUs that the switch gets to itself; or a share, such as 100m, of those that
                          no switch has to itself.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Ordinary memory. Without hugepages, this is DPDK's heap.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                      hugepages:
                        description: Bytes of 2 MiB pages. If any, they are DPDK's heap.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                    type: object
                    x-kubernetes-validations: *id009
                    description: What it was launched with.
                  entries:
                    description: Hash of its table entries.
                    type: string
                  ports:
                    description: The ports that it ran on.
                    items:
                      type: string
                    type: array
                  firstPort:
                    description: The P4 number of the first of them.
                    type: integer
                  virtualPorts:
                    description: How many ports for links follow them.
                    type: integer
                  pushed:
                    type: boolean
                    description: Whether its program is one that a client has pushed.
                  toolchain:
                    type: string
                    description: The image that it was compiled with and runs in, if any.
                required: *id011
                type: object
                description: What last forwarded on this node, and runs again if an edit fails. Internal.
              rollback:
                properties:
                  release:
                    description: Hash of its generation and recipe.
                    type: string
                  message:
                    description: How it failed.
                    type: string
                required:
                - release
                - message
                type: object
                description: The edit that did not start, so that it is not tried again. Internal.
              pushed:
                type: boolean
                description: True while a pipeline that a client has pushed runs in the place of the spec's source.
              failedGeneration:
                type: integer
                description: The generation that did not start, while an earlier one forwards in its place.
              stoppedFirst:
                type: string
                description: Why the latest change stopped the old switch before it launched the new one, and so
                  lost frames.
              restartCount:
                description: How often the switch was started again after it exited.
                type: integer
              lastExit:
                properties:
                  at:
                    description: When the agent noticed.
                    format: date-time
                    type: string
                  exitCode:
                    type: integer
                    description: The exit code, unless a signal ended it.
                  signal:
                    type: string
                    description: The signal that ended it.
                  logTail:
                    description: The last lines that it printed.
                    type: string
                required:
                - at
                type: object
                description: How the switch last ended by itself.
              conditions:
                description: Scheduled, Reserved, Compiled, Ready and, once clients have written, Protected.
                items:
                  properties:
                    type:
                      description: Scheduled, Reserved, Compiled, Ready or Protected.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this is about.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              latency:
                properties:
                  scheduleMs:
                    description: From the controller's first sight of the change to its binding.
                    type: number
                  dispatchMs:
                    description: From there to the agent's first sight of it. It spans two clocks, and is floored
                      at 0.
                    type: number
                  compileMs:
                    description: Getting the source and the artifact.
                    type: number
                  launchMs:
                    description: From there until the switch forwards.
                    type: number
                  totalMs:
                    description: The sum of the four.
                    type: number
                  cacheHit:
                    description: Whether the artifact was on the node already.
                    type: boolean
                  coarse:
                    type: boolean
                    description: True if the start is known to a second only, as the controller saw the new object
                      late.
                  orderMs:
                    type: number
                    description: The part of launchMs until a switch had been told to run the program. Absent if
                      none was launched.
                  spare:
                    type: boolean
                    description: Whether that switch was a spare, which had started before the program was known.
                required:
                - scheduleMs
                - dispatchMs
                - compileMs
                - launchMs
                - totalMs
                - cacheHit
                type: object
                description: How long the latest deploy took, by phase.
            type: object
            description: Where it runs, whether it forwards, and how long the deploy took.
