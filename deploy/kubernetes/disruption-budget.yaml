apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warrener
spec:
  maxUnavailable: 1
  # While the broker is down no replica is ready, which must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: warrener }
