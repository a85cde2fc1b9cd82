# Generated from the models in p4fleet_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: p4programsets.p4fleet.io
spec:
  group: p4fleet.io
  scope: Namespaced
  names:
    kind: P4ProgramSet
    plural: p4programsets
    singular: p4programset
    shortNames:
    - p4set
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    selectableFields: []
    additionalPrinterColumns:
    - name: Members
      type: integer
      jsonPath: .status.replicas
    - name: Ready
      type: integer
      jsonPath: .status.readyReplicas
    - name: Up-to-date
      type: integer
      jsonPath: .status.updatedReplicas
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Numbered copies of a P4Program, or one on each node.
        required:
        - spec
        properties:
          spec:
            properties:
              replicas:
                maximum: 5000
                minimum: 0
                type: integer
                description: 'How many members: NAME-0, NAME-1, ...'
              everyNode:
                type: boolean
                description: One member, NAME-NODE, on each node that has the compiler and matches the template.
              maxUnavailable:
                maxLength: 4
                x-kubernetes-int-or-string: true
                description: How many members a rollout updates at once, as a number or a percentage that is rounded
                  up; by default 1.
              template:
                properties:
                  metadata:
                    properties:
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                        description: Labels of each member.
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                        description: Annotations of each member, such as p4fleet's placement policies.
                    type: object
                    description: Metadata of each member.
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
                                description: 'The key of the file. For a source, the other keys lie beside it, for
                                  #include.'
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
                            description: A file on the node, relative to the t4p4s checkout or another root that
                              its admin allows.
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
                        description: The compiler (t4p4s.sh, p4c-bm2-ss, p4c, p4c-dpdk, p4fleet-swxc or simple_switch)
                          and its options, but no file.
                        maxLength: 4096
                        minLength: 1
                        type: string
                      toolchain:
                        maxLength: 1200
                        pattern: ^((oci-archive:|docker-archive:)/[^@\n]+|((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][-A-Za-z0-9.]*)(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?)(@sha256:[0-9a-f]{64})?$
                        type: string
                        description: An image that the admin has listed, or "node" for a node's own. By default,
                          the first that has the compiler.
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
                        description: The node's ports to take, by interface name or PCI address, in the order of
                          their P4 numbers.
                        x-kubernetes-list-type: set
                      virtualPorts:
                        maximum: 16
                        minimum: 0
                        type: integer
                        description: How many ports it has for P4Links. They are numbered after the node's, and
                          portCount may then be 0.
                      firstPort:
                        maximum: 495
                        minimum: 0
                        type: integer
                        description: The P4 number of the first port; by default 0. The P4 tutorials count from
                          1.
                      cpuPort:
                        maximum: 510
                        minimum: 0
                        type: integer
                        description: The P4 number of the port to the P4Runtime client, for packet-in and packet-out;
                          by default there is none.
                      resources:
                        properties:
                          cores:
                            default: 1
                            description: CPUs that the switch gets to itself; or a share, such as 100m, of those
                              that no switch has to itself.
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
                        x-kubernetes-validations:
                        - message: cores must be a whole number from 1 to 128, or a share of one CPU, such as 100m
                          rule: self.cores == 1 || string(self.cores).matches('^(([1-9][0-9]?|1[01][0-9]|12[0-8])(000m)?|[1-9][0-9]{0,2}m|0[.][0-9]{0,2}[1-9]0*)$')
                        - message: memory must be a quantity of at least 64Mi, such as 512Mi or 2Gi
                          rule: self.memory == '512Mi' || string(self.memory).matches('^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$')
                            && isQuantity(string(self.memory)) && !quantity(string(self.memory)).isLessThan(quantity('64Mi'))
                        - message: hugepages is in bytes, not pages, and must be a multiple of 2Mi, such as 512Mi
                          rule: self.hugepages == '0' || string(self.hugepages).matches('^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$')
                            && isQuantity(string(self.hugepages)) && quantity(string(self.hugepages)).isInteger()
                            && quantity(string(self.hugepages)).asInteger() >= 0 && quantity(string(self.hugepages)).asInteger()
                            % 2097152 == 0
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
                                                    description: How it relates to the values. Gt and Lt are for
                                                      nodes.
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
                                          description: 'Their namespaces. With no namespaceSelector either: the
                                            program''s own.'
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
                                                    description: How it relates to the values. Gt and Lt are for
                                                      nodes.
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
                                                    description: How it relates to the values. Gt and Lt are for
                                                      nodes.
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
                                          description: 'Their namespaces. With no namespaceSelector either: the
                                            program''s own.'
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
                                                    description: How it relates to the values. Gt and Lt are for
                                                      nodes.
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
                        description: Higher priority is placed first, and may preempt pods and programs of lower
                          priority.
                      schedulerName:
                        default: p4fleet
                        description: 'Any other than p4fleet: that scheduler picks among the nodes that can run
                          the program.'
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
                        description: Whether registers and counters go on through an edit, as they do by default.
                          A move always keeps them.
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
                                description: 'The key of the file. For a source, the other keys lie beside it, for
                                  #include.'
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required: *id005
                            type: object
                            description: The file. Editing it changes the entries of the running switch.
                        required:
                        - configMapRef
                        type: object
                        description: 'A file of entries: a YAML list like tableEntries, the P4 tutorials'' runtime
                          JSON, or simple_switch_CLI commands.'
                      tableEntries:
                        items:
                          oneOf:
                          - required:
                            - action
                          - required:
                            - actions
                          properties:
                            table:
                              description: The table, as the P4 source names it. The end of a name is enough where
                                that is clear.
                              maxLength: 256
                              minLength: 1
                              type: string
                            match:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              type: object
                              description: 'By key field: a number, MAC or IP address, with /PREFIX for lpm or &&&MASK
                                for ternary.'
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
                              description: In place of action, for a table with an action selector, which picks
                                one of them for each frame.
                          required:
                          - table
                          type: object
                        maxItems: 10000
                        type: array
                        description: They are in place before Ready, and replace those of entriesFrom with the same
                          key. Changing them never recompiles.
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
                        description: For mcast_grp. Like entries, they replace those of entriesFrom with the same
                          id, and never recompile.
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
                      rule: '!has(self.portCount) || self.portCount > 0 || has(self.virtualPorts) && self.virtualPorts
                        > 0'
                    - message: a program may have 16 ports in all, the node's and virtual ones
                      rule: '!has(self.virtualPorts) || self.virtualPorts + (has(self.ports) ? size(self.ports)
                        : has(self.portCount) ? self.portCount : 2) <= 16'
                    - message: cpuPort is the number of one of the program's own ports; choose another, such as
                        510
                      rule: '!has(self.cpuPort) || self.cpuPort < (has(self.firstPort) ? self.firstPort : 0) ||
                        self.cpuPort >= (has(self.firstPort) ? self.firstPort : 0) + (has(self.ports) ? size(self.ports)
                        : has(self.portCount) ? self.portCount : 2) + (has(self.virtualPorts) ? self.virtualPorts
                        : 0)'
                    - message: give either source or a t4p4s example as :name in compilerCommand
                      rule: has(self.source) != self.compilerCommand.matches('[[:space:]]["\']?::?[A-Za-z0-9_]')
                        || self.compilerCommand.matches('^[[:space:]]*([^[:space:]]*/)?simple_switch([[:space:]]|$)')
                    description: The spec of each member.
                required:
                - spec
                type: object
                description: Changing it updates the members in turn, and halts at one that does not become Ready.
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: 'give either replicas or everyNode: true'
              rule: has(self.replicas) != (has(self.everyNode) && self.everyNode)
            - message: maxUnavailable must be a number from 1, or a percentage from 1% to 100%
              rule: '!has(self.maxUnavailable) || (type(self.maxUnavailable) == int ? self.maxUnavailable >= 1 :
                self.maxUnavailable.matches(''^(100|[1-9][0-9]?)%$''))'
            description: The members to have.
          status:
            properties:
              observedGeneration:
                description: The generation that this is about.
                type: integer
              replicas:
                description: How many members there are.
                type: integer
              readyReplicas:
                description: How many forward, whether by the current template or an older one.
                type: integer
              updatedReplicas:
                description: How many are Ready with the current template.
                type: integer
              selector:
                description: The label of the members.
                type: string
              conditions:
                description: 'Ready: every member is there, and Ready with the current template.'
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
            type: object
            description: How far they are.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: a set's name may have 63 characters
