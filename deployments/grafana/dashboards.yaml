apiVersion: 1
providers:
  - {name: Vigil, type: file, options: {path: /etc/grafana/dashboards}}
