resources:
- p4programs.yaml
- p4programsets.yaml
- p4nodes.yaml
- p4requests.yaml
