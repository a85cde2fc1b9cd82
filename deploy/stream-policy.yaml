# An agent opens a stream for whoever got a P4Request past this policy, which asks RBAC about that very program.
# Whoever may change a program could make it do anything, and so may have every kind of stream.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: p4fleet-streams
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [p4fleet.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [p4requests]
  matchConditions:
  - name: asks-for-a-stream
    expression: has(object.spec.stream) && (oldObject == null || oldObject.spec != object.spec)
  variables:
  - name: purpose
    expression: object.spec.stream.purpose
  - name: program
    expression: >-
      authorizer.group('p4fleet.io').resource('p4programs').namespace(request.namespace).name(object.spec.stream.program)
  validations:
  - expression: >-
      variables.purpose == 'deploy' ? variables.program.check('update').allowed()
      : variables.purpose in ['control', 'write', 'reset'] ?
        variables.program.subresource('runtime').check('update').allowed() || variables.program.check('update').allowed()
      : variables.purpose in ['capture', 'trace'] ? variables.program.subresource('capture').check('get').allowed() ||
        variables.program.check('update').allowed()
      : variables.program.check('get').allowed()
    reason: Forbidden
    messageExpression: >-
      request.userInfo.username + ' needs the right to ' +
      (variables.purpose == 'deploy' ? 'update p4programs'
        : variables.purpose in ['control', 'write', 'reset'] ? 'update p4programs/runtime'
        : variables.purpose in ['capture', 'trace'] ? 'get p4programs/capture' : 'get p4programs') +
      ' for the P4Program ' + object.spec.stream.program
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: p4fleet-streams
spec:
  policyName: p4fleet-streams
  validationActions: [Deny]
