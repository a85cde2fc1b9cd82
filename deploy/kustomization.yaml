# Point these at your own builds of Dockerfile.controller and Dockerfile.agent.
images:
- name: p4fleet-controller
  newName: localhost/p4fleet-controller
  newTag: 0.1.0
- name: p4fleet-agent
  newName: localhost/p4fleet-agent
  newTag: 0.1.0
resources:
- namespace.yaml
- ../crds/p4fleet_api/manifests
- controller-rbac.yaml
- agent-rbac.yaml
- agent-policy.yaml
- stream-policy.yaml
- stream-proxy.yaml
- user-roles.yaml
- controller.yaml
- webhook.yaml
- agent.yaml
