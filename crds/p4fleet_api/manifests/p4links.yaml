# Generated from the models in p4fleet_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: p4links.p4fleet.io
spec:
  group: p4fleet.io
  scope: Namespaced
  names:
    kind: P4Link
    plural: p4links
    singular: p4link
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    selectableFields: []
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A cable between two ends, each a program's virtual port or a new interface in a pod.
        required:
        - spec
        properties:
          spec:
            properties:
              ends:
                description: The two ends.
                items:
                  properties:
                    program:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: A P4Program in the link's namespace.
                    port:
                      maximum: 510
                      minimum: 0
                      type: integer
                      description: The P4 number of one of its virtual ports.
                    pod:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: A pod in the link's namespace, with a network of its own.
                    interface:
                      maxLength: 15
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                      type: string
                      description: The name of the interface to make in it, such as net1.
                    address:
                      maxLength: 49
                      pattern: ^[0-9a-fA-F:./]+$
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address with a prefix length, such as 10.0.1.0/24
                        rule: isCIDR(self)
                      description: The interface's address, such as 10.0.1.1/24.
                    mac:
                      maxLength: 17
                      pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
                      type: string
                      description: Its MAC address. By default, one that stays the same for as long as the link
                        exists.
                    routes:
                      items:
                        properties:
                          to:
                            description: The destination. 0.0.0.0/0 goes before the pod's own default route.
                            maxLength: 49
                            pattern: ^[0-9a-fA-F:./]+$
                            type: string
                            x-kubernetes-validations:
                            - message: must be an IP address with a prefix length, such as 10.0.1.0/24
                              rule: isCIDR(self)
                          via:
                            maxLength: 45
                            pattern: ^[0-9a-fA-F:.]+$
                            type: string
                            x-kubernetes-validations:
                            - message: must be an IP address, such as 10.0.1.10
                              rule: isIP(self)
                            description: The gateway. With none, the destination is on the link.
                        required:
                        - to
                        type: object
                      maxItems: 256
                      type: array
                      description: Routes through the interface.
                    neighbours:
                      items:
                        properties:
                          address:
                            description: An IP address on the link.
                            maxLength: 45
                            pattern: ^[0-9a-fA-F:.]+$
                            type: string
                            x-kubernetes-validations:
                            - message: must be an IP address, such as 10.0.1.10
                              rule: isIP(self)
                          mac:
                            description: Its MAC address, which the pod then never asks for.
                            maxLength: 17
                            pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
                            type: string
                        required:
                        - address
                        - mac
                        type: object
                      maxItems: 256
                      type: array
                      description: Fixed ARP or IPv6 neighbour entries.
                  type: object
                  x-kubernetes-validations:
                  - message: an end is either a program or a pod
                    rule: has(self.program) != has(self.pod)
                  - message: program and port go together
                    rule: has(self.program) == has(self.port)
                  - message: pod and interface go together
                    rule: has(self.pod) == has(self.interface)
                  - message: only a pod's end has an address, a mac, routes or neighbours
                    rule: has(self.pod) || !(has(self.address) || has(self.mac) || has(self.routes) || has(self.neighbours))
                maxItems: 2
                minItems: 2
                type: array
              mtu:
                default: 1500
                description: The MTU of both ends, on one node or across two.
                maximum: 10000
                minimum: 68
                type: integer
              bandwidth:
                maxLength: 16
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be bits a second from 1k to 100G, such as 500k or 10M
                  rule: string(self).matches('^[0-9]+([.][0-9]+)?[kMG]?$') && !quantity(string(self)).isLessThan(quantity('1k'))
                    && !quantity(string(self)).isGreaterThan(quantity('100G'))
                description: Bits a second in each direction, such as 500k or 10M. Frames that must wait fill the
                  switch's own queue.
              delay:
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a time of up to 60s in us, ms or s, such as 10ms
                  rule: self.matches('^[0-9]{1,8}([.][0-9]+)?(us|ms|s)$') && duration(self) <= duration('60s')
                description: Added to each frame in each direction, such as 10ms. The nodes' kernels need netem.
              lossPercent:
                maximum: 100
                minimum: 0
                type: number
                description: The share of frames that is lost at random in each direction. The nodes' kernels need
                  netem.
              down:
                type: boolean
                description: 'As if the cable were pulled: no frame passes, and a pod''s interface has no carrier.'
            required:
            - ends
            type: object
            x-kubernetes-validations:
            - message: the two ends must differ
              rule: '!self.ends.all(a, self.ends.all(b, has(a.port) && has(a.program) ? has(b.port) && has(b.program)
                && a.port == b.port && a.program == b.program : has(a.pod) && has(a.interface) && has(b.pod) &&
                has(b.interface) && a.pod == b.pod && a.interface == b.interface))'
            description: What to join.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that the rest is about.
              ends:
                description: In the order of spec.ends. There are none while another link has one of them.
                items:
                  properties:
                    holds:
                      description: The port or interface, which no other link can have meanwhile.
                      type: string
                    uid:
                      type: string
                      description: Of the program or pod, once it is on a node with an agent.
                    node:
                      type: string
                      description: That node.
                    agent:
                      type: string
                      description: The agent in charge of it.
                    address:
                      type: string
                      description: The node's address for VXLAN.
                    report:
                      properties:
                        reason:
                          description: Joined, if frames pass between this end and the link. Joining, if it waits
                            for the far end.
                          type: string
                        message:
                          description: Why not.
                          type: string
                        step:
                          type: string
                          description: During a move, the step of the other route that this end has taken.
                      required: &id001
                      - reason
                      type: object
                      description: What the agent says.
                  required: &id002
                  - holds
                  type: object
                maxItems: 2
                type: array
              vni:
                type: integer
                description: The VXLAN network identifier, if the ends are on two nodes.
              udpPort:
                type: integer
                description: The port of its VXLAN tunnels.
              lane:
                type: integer
                description: 0 or 1, which is in the names of its interfaces. Each move changes it. Internal.
              other:
                description: Only during a move. Internal.
                properties:
                  ends:
                    description: Where they will be, or were.
                    items:
                      properties:
                        holds:
                          description: The port or interface, which no other link can have meanwhile.
                          type: string
                        uid:
                          type: string
                          description: Of the program or pod, once it is on a node with an agent.
                        node:
                          type: string
                          description: That node.
                        agent:
                          type: string
                          description: The agent in charge of it.
                        address:
                          type: string
                          description: The node's address for VXLAN.
                        report:
                          properties:
                            reason:
                              description: Joined, if frames pass between this end and the link. Joining, if it
                                waits for the far end.
                              type: string
                            message:
                              description: Why not.
                              type: string
                            step:
                              type: string
                              description: During a move, the step of the other route that this end has taken.
                          required: *id001
                          type: object
                          description: What the agent says.
                      required: *id002
                      type: object
                    maxItems: 2
                    minItems: 2
                    type: array
                  vni:
                    type: integer
                    description: As the link's own.
                  transit:
                    description: This, plus the index of an end, is the VNI between that end's old node and its
                      new one.
                    type: integer
                  isOld:
                    description: Whether the program has arrived. Both ends hear both routes, and send on the link's
                      own.
                    type: boolean
                required:
                - ends
                - transit
                type: object
              conditions:
                description: Ready.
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
            description: Where the ends are, and whether frames pass.
