# Generated from the models in p4fleet_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: p4nodes.p4fleet.io
spec:
  group: p4fleet.io
  scope: Cluster
  names:
    kind: P4Node
    plural: p4nodes
    singular: p4node
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .spec.ssh.via
    additionalPrinterColumns:
    - name: Ports
      type: string
      jsonPath: .status.ports
    - name: Cores
      type: integer
      jsonPath: .status.cores
    - name: Via
      type: string
      jsonPath: .spec.ssh.via
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A machine that can run switches. It has the name of its Node, unless it is an SSH host.
        required: []
        properties:
          spec:
            properties:
              ports:
                items:
                  properties:
                    name:
                      description: A kernel interface, or a PCI address such as 0000:03:00.0.
                      maxLength: 32
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_.:]*$
                      type: string
                    deviceArgs:
                      maxLength: 256
                      type: string
                      description: DPDK device arguments, as key=value,key=value. A kernel port takes framecnt and
                        qdisc_bypass.
                    direct:
                      type: boolean
                      description: If true, a switch opens this kernel port itself, without the patch panel. Its
                        senders must then turn offloads off.
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                description: The ports that programs may take. Overrides the agent's --ports.
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              cpus:
                items:
                  minimum: 0
                  type: integer
                maxItems: 1024
                type: array
                description: The CPUs that switches may take. Overrides the agent's --cpus.
                x-kubernetes-list-type: set
              t4p4s:
                properties:
                  dir:
                    maxLength: 1024
                    pattern: ^/
                    type: string
                    description: The t4p4s checkout (T4P4S_DIR).
                  p4c:
                    maxLength: 1024
                    pattern: ^/
                    type: string
                    description: The p4c checkout, with build/p4test in it (P4C).
                  envFile:
                    maxLength: 1024
                    pattern: ^/
                    type: string
                    description: A file of `export NAME=value` lines, such as the one that t4p4s's bootstrap writes.
                type: object
                description: Where the node's t4p4s is. Overrides the agent's environment.
              toolchains:
                items:
                  maxLength: 1200
                  pattern: ^((oci-archive:|docker-archive:)/[^@\n]+|((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][-A-Za-z0-9.]*)(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?)(@sha256:[0-9a-f]{64})?$
                  type: string
                maxItems: 16
                type: array
                description: Images with compilers and switches, which come before the node's own. Overrides the
                  agent's --toolchains.
                x-kubernetes-list-type: set
              imagePullSecrets:
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                description: Secrets in p4fleet's namespace, with logins for their registries. Overrides the agent's
                  --image-pull-secrets.
              pullAgain:
                maxLength: 64
                type: string
                description: Set this to any new text, such as the time, to have the images' tags looked up again.
              ssh:
                properties:
                  via:
                    description: The node whose agent drives this host.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  host:
                    description: Its name or address, as that agent reaches it.
                    maxLength: 253
                    minLength: 1
                    type: string
                  port:
                    default: 22
                    description: Its SSH port.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  user:
                    default: root
                    description: Who to log in as. Anyone but root needs sudo without a password.
                    type: string
                  keySecret:
                    description: A Secret in p4fleet's namespace with the private key, as ssh-privatekey.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  hostKey:
                    description: The host's public key, as in its /etc/ssh/ssh_host_ed25519_key.pub. No other is
                      accepted.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  stateDir:
                    default: /var/lib/p4fleet
                    description: Where artifacts and logs go on the host.
                    maxLength: 1024
                    pattern: ^/
                    type: string
                required:
                - via
                - host
                - keySecret
                - hostKey
                type: object
                description: 'Makes this an SSH host: a machine that is no Kubernetes node.'
              taints:
                items:
                  properties:
                    key:
                      description: The taint's key.
                      type: string
                    value:
                      default: ''
                      description: The taint's value.
                      type: string
                    effect:
                      description: What it does to the placing of programs that do not tolerate it.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                type: array
                description: An SSH host's taints. Its labels are this object's.
            type: object
            x-kubernetes-validations:
            - message: taints here are for SSH hosts; use kubectl taint on a Node
              rule: has(self.ssh) || !has(self.taints)
            default: {}
            description: The admin's settings.
          status:
            properties:
              compilers:
                additionalProperties:
                  type: string
                description: The compilers that work here, with their versions.
                type: object
              missingCompilers:
                additionalProperties:
                  type: string
                description: The others, with what each lacks.
                type: object
              toolchains:
                description: Each listed image, and then the node's own installation. Empty if no image is listed.
                items:
                  properties:
                    name:
                      description: As the admin has listed it, or "node" for the node's own installation.
                      maxLength: 1200
                      pattern: ^((oci-archive:|docker-archive:)/[^@\n]+|((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][-A-Za-z0-9.]*)(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?)(@sha256:[0-9a-f]{64})?$
                      type: string
                    state:
                      description: Of the latest pull. What an earlier one has brought is used meanwhile.
                      enum:
                      - Pulling
                      - Unpacking
                      - Ready
                      - Failed
                      type: string
                    message:
                      type: string
                      description: Why the pull has failed. It is tried again.
                    pullAgain:
                      type: string
                      description: The spec's value, for which that pull was made.
                    size:
                      type: integer
                      description: The bytes that a pull under way has to fetch.
                    fetched:
                      type: integer
                      description: How many of them have come.
                    image:
                      maxLength: 1200
                      pattern: ^((oci-archive:|docker-archive:)/[^@\n]+|((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][-A-Za-z0-9.]*)(:[0-9]+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?)(@sha256:[0-9a-f]{64})?$
                      type: string
                      description: What the name stands for here, by its digest.
                    compilers:
                      additionalProperties:
                        type: string
                      description: The compilers that work in it, with their versions.
                      type: object
                    missingCompilers:
                      additionalProperties:
                        type: string
                      description: The others, with what each lacks.
                      type: object
                  required:
                  - name
                  type: object
                type: array
              ports:
                description: The ports that can be used.
                items:
                  type: string
                type: array
              direct:
                additionalProperties:
                  type: string
                description: The kernel ports that switches open themselves, without the patch panel, and why.
                type: object
              address:
                type: string
                description: Where other nodes send the frames of links.
              vxlanPort:
                type: integer
                description: The UDP port that its agent asks for.
              cores:
                description: How many CPUs switches may take.
                type: integer
              sharedCpus:
                items:
                  type: integer
                type: array
                description: Those of them on which the kubelet also runs pods. Absent if that is not known.
              machine:
                description: The CPU's model and the kernel's release.
                type: string
              memory:
                description: The machine's memory, in bytes.
                type: integer
              hugepages:
                description: The machine's 2 MiB pages, in bytes.
                type: integer
              cached:
                description: Hashes of the programs that were last compiled here.
                items:
                  type: string
                type: array
              problems:
                description: What the admin should mend.
                items:
                  type: string
                type: array
            type: object
            description: The agent's report.
