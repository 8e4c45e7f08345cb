apiVersion: 1
datasources:
- name: Railwatch
  uid: railwatch
  type: influxdb
  access: proxy
  url: http://influxdb:8086
  jsonData:
    dbName: railwatch
    httpMode: POST
  user: $INFLUXDB_READ_USER
  secureJsonData:
    password: $INFLUXDB_READ_USER_PASSWORD
