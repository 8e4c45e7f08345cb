apiVersion: 1
groups:
- name: railwatch
  folder: Railwatch
  interval: 30s
  rules:
  - uid: railwatch-fault-warning
    title: Inverter fault
    condition: firing
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: warning
    annotations:
      summary: 'Vehicle {{ $labels.vehicle }}{{ with $labels.unit }}, {{ . }}{{ end }}: {{ $labels.fault
        }}'
      dashboard: '{{ externalURL }}d/railwatch-inverter?var-vehicle={{ urlquery $labels.vehicle }}'
    data:
    - refId: severity_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 34560000
        to: 0
      model:
        refId: severity_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("alert_severity") FROM "episode" WHERE "run" = 'live' AND "kind" = 'waveform'
          AND time > now() - 34560000s GROUP BY "vehicle", "unit", "fault"
    - refId: severity
      datasourceUid: __expr__
      model:
        refId: severity
        type: reduce
        reducer: last
        expression: severity_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $severity == 1
  - uid: railwatch-fault-critical
    title: Critical inverter fault
    condition: firing
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: critical
    annotations:
      summary: 'Vehicle {{ $labels.vehicle }}{{ with $labels.unit }}, {{ . }}{{ end }}: {{ $labels.fault
        }}'
      dashboard: '{{ externalURL }}d/railwatch-inverter?var-vehicle={{ urlquery $labels.vehicle }}'
    data:
    - refId: severity_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 34560000
        to: 0
      model:
        refId: severity_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("alert_severity") FROM "episode" WHERE "run" = 'live' AND "kind" = 'waveform'
          AND time > now() - 34560000s GROUP BY "vehicle", "unit", "fault"
    - refId: severity
      datasourceUid: __expr__
      model:
        refId: severity
        type: reduce
        reducer: last
        expression: severity_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $severity == 2
  - uid: railwatch-health-bad
    title: Health bad
    condition: firing
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: warning
    annotations:
      summary: 'Vehicle {{ $labels.vehicle }}{{ with $labels.unit }}, {{ . }}{{ end }}: {{ $labels.fault
        }} is bad'
      dashboard: '{{ externalURL }}d/railwatch-vehicle?var-vehicle={{ urlquery $labels.vehicle }}'
    data:
    - refId: severity_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 34560000
        to: 0
      model:
        refId: severity_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("alert_severity") FROM "episode" WHERE "run" = 'live' AND "kind" = 'health'
          AND time > now() - 34560000s GROUP BY "vehicle", "unit", "fault"
    - refId: severity
      datasourceUid: __expr__
      model:
        refId: severity
        type: reduce
        reducer: last
        expression: severity_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $severity == 1
  - uid: railwatch-health-worse
    title: Health worse
    condition: firing
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: critical
    annotations:
      summary: 'Vehicle {{ $labels.vehicle }}{{ with $labels.unit }}, {{ . }}{{ end }}: {{ $labels.fault
        }} is worse'
      dashboard: '{{ externalURL }}d/railwatch-vehicle?var-vehicle={{ urlquery $labels.vehicle }}'
    data:
    - refId: severity_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 34560000
        to: 0
      model:
        refId: severity_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("alert_severity") FROM "episode" WHERE "run" = 'live' AND "kind" = 'health'
          AND time > now() - 34560000s GROUP BY "vehicle", "unit", "fault"
    - refId: severity
      datasourceUid: __expr__
      model:
        refId: severity
        type: reduce
        reducer: last
        expression: severity_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $severity == 2
  - uid: railwatch-vehicle-silent
    title: Vehicle silent
    condition: firing
    for: 30m
    noDataState: KeepLast
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: warning
    annotations:
      summary: Vehicle {{ $labels.vehicle }} has sent nothing for over 72 hours
      dashboard: '{{ externalURL }}d/railwatch-fleet'
    data:
    - refId: heard_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 7776000
        to: 0
      model:
        refId: heard_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("time_s") FROM "seen" WHERE "run" = 'live' AND time > now() - 7776000s GROUP
          BY "vehicle"
    - refId: heard
      datasourceUid: __expr__
      model:
        refId: heard
        type: reduce
        reducer: last
        expression: heard_series
    - refId: clock_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 7776000
        to: 0
      model:
        refId: clock_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("time_s") FROM "worker" WHERE "run" = 'live' AND time > now() - 7776000s
    - refId: clock
      datasourceUid: __expr__
      model:
        refId: clock
        type: reduce
        reducer: last
        expression: clock_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $clock - $heard > 259200
  - uid: railwatch-workers-dead
    title: No worker alive
    condition: firing
    for: 2m
    noDataState: Alerting
    execErrState: Alerting
    labels:
      app: railwatch
      severity: critical
    annotations:
      summary: 'No railwatch worker has stored a heartbeat lately: the fleet is not being watched'
      dashboard: '{{ externalURL }}d/railwatch-pipeline'
    data:
    - refId: heartbeats_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 180
        to: 0
      model:
        refId: heartbeats_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT count("time_s") FROM "worker" WHERE "run" = 'live' AND time > now() - 180s
    - refId: heartbeats
      datasourceUid: __expr__
      model:
        refId: heartbeats
        type: reduce
        reducer: last
        expression: heartbeats_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $heartbeats < 1
  - uid: railwatch-worker-lagging
    title: Worker lagging
    condition: firing
    for: 10m
    noDataState: KeepLast
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: warning
    annotations:
      summary: A railwatch worker has stayed over 10,000 records behind
      dashboard: '{{ externalURL }}d/railwatch-pipeline'
    data:
    - refId: lag_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 300
        to: 0
      model:
        refId: lag_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT max("lag") FROM (SELECT min("lag_records") AS "lag" FROM "worker" WHERE "run" =
          'live' AND time > now() - 300s GROUP BY "worker")
    - refId: lag
      datasourceUid: __expr__
      model:
        refId: lag
        type: reduce
        reducer: last
        expression: lag_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $lag > 10000
  - uid: railwatch-rejects-rising
    title: Rejected records rising
    condition: firing
    for: 0s
    noDataState: KeepLast
    execErrState: KeepLast
    labels:
      app: railwatch
      severity: warning
    annotations:
      summary: 'Far more records are being rejected than usual: `railwatch rejected` lists the causes'
      dashboard: '{{ externalURL }}d/railwatch-pipeline'
    data:
    - refId: recent_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 900
        to: 0
      model:
        refId: recent_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT sum("rejected") FROM "worker" WHERE "run" = 'live' AND time > now() - 900s
    - refId: recent
      datasourceUid: __expr__
      model:
        refId: recent
        type: reduce
        reducer: last
        expression: recent_series
    - refId: day_series
      datasourceUid: railwatch
      relativeTimeRange:
        from: 86400
        to: 0
      model:
        refId: day_series
        rawQuery: true
        resultFormat: time_series
        query: SELECT sum("rejected") FROM "worker" WHERE "run" = 'live' AND time > now() - 86400s
    - refId: day
      datasourceUid: __expr__
      model:
        refId: day
        type: reduce
        reducer: last
        expression: day_series
    - refId: firing
      datasourceUid: __expr__
      model:
        refId: firing
        type: math
        expression: $recent >= 50 && $recent * 96 > $day * 3
