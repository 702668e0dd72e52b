apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml, disruption-budget.yaml]

labels:
  - pairs: { app.kubernetes.io/name: warrener }
    includeSelectors: true

# An overlay adds settings with `behavior: merge`; a change rolls the pods.
configMapGenerator:
  - name: warrener
    literals:
      - WARRENER_HTTP_ADDR=:8781
      - WARRENER_AMQP_URL_FILE=/run/secrets/warrener/amqp-url
