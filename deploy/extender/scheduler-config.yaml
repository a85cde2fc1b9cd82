# For the stock kube-scheduler's --config. It is a file on the control plane, not an object to apply.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
percentageOfNodesToScore: 100
extenders:
# kube-scheduler cannot resolve Service names: put the ClusterIP of Service p4fleet-controller here.
- urlPrefix: http://CLUSTER_IP:8410/extender
  filterVerb: filter # Or least-used, which keeps only the least loaded node.
  prioritizeVerb: prioritize
  weight: 200 # One step of ours outweighs all of its own scorers together.
  nodeCacheCapable: true
  ignorable: true
  httpTimeout: 1s
