apiVersion: 1
providers:
- name: railwatch
  type: file
  folder: Railwatch
  options:
    path: /etc/grafana/railwatch
