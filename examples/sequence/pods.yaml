# A pod at each of the two virtual ports of the program `sequence`.
apiVersion: p4fleet.io/v1alpha1
kind: P4Link
metadata:
  name: left
spec:
  ends:
  - {pod: left, interface: net1}
  - {program: sequence, port: 0}
---
apiVersion: v1
kind: Pod
metadata:
  name: left
spec:
  containers:
  - {name: main, image: busybox, command: [sleep, infinity]}
---
apiVersion: p4fleet.io/v1alpha1
kind: P4Link
metadata:
  name: right
spec:
  ends:
  - {pod: right, interface: net1}
  - {program: sequence, port: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: right
spec:
  containers:
  - {name: main, image: busybox, command: [sleep, infinity]}
