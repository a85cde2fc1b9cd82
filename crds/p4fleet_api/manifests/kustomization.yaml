resources:
- p4programs.yaml
- p4programsets.yaml
- p4links.yaml
- p4nodes.yaml
- p4requests.yaml
- p4states.yaml
