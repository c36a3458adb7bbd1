# Example alerts on `msrgate metrics`. docs/metrics.md lists the metrics.
groups:
  - name: msrgate
    rules:
      - alert: MsrgateHooksFailed
        expr: msrgate_hooks_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: open descriptors may be unconfined; run msrgate doctor"
      - alert: MsrgateNotLoaded
        expr: msrgate_loaded == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: users have no access to MSRs"
      - alert: MsrgateMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*msrgate.prom"} > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: msrgate-metrics.service has not succeeded for ten minutes"
      # If `when` tells hosts apart, group by a label for the kind of node too.
      - alert: MsrgatePoliciesDiffer
        expr: count by (model, version) (count by (model, version, digest) (msrgate_policy_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Nodes of the model {{ $labels.model }} have different policies"
      - alert: MsrgateFilesDiffer
        expr: msrgate_policy_files_differ == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the files are not the policy in force; run msrgate diff"
      - alert: MsrgateManyRefusals
        expr: sum by (instance) (rate(msrgate_accesses_total{outcome="refused"}[5m])) > 10
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }}: a tool is being refused; run msrgate log"
      - alert: MsrgateUserLockedOut
        expr: msrgate_lockouts > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: a monitor has locked a user out"
      - alert: MsrgateTableCrowded
        expr: msrgate_table_crowded == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the table of {{ $labels.table }} is crowded"
