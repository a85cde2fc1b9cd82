resources:
- rbac.yaml
