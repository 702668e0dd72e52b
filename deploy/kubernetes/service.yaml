# For Prometheus only: commands arrive through RabbitMQ.
apiVersion: v1
kind: Service
metadata:
  name: warrener
spec:
  clusterIP: None
  # A replica that has lost its broker is the one whose metrics matter most.
  publishNotReadyAddresses: true
  ports:
    - { name: metrics, port: 8781, targetPort: metrics }
