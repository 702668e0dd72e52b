apiVersion: 1
providers:
  - { name: warrener, type: file, options: { path: /etc/grafana/dashboards } }
