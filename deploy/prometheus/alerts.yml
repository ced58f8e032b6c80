# Example rules. They assume one fleet, scraped by a job named bailey.
# Every control service reports on the whole fleet, so take the max and never the sum.
groups:
  - name: bailey
    rules:
      - alert: BaileyNoActiveAuditor
        expr: absent(bailey_ready{service="auditor"} == 1 and bailey_standby == 0)
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No auditor is giving receipts, so no box starts and no effect happens."}
      - alert: BaileyServiceMissing
        expr: >
          absent(bailey_ready{service="checker"} == 1) or absent(bailey_ready{service="resolver"} == 1)
          or absent(bailey_ready{service="supervisor"} == 1) or absent(bailey_ready{service="perimeter"} == 1)
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Every replica of one service is down or not ready."}
      - alert: BaileyStreamDown
        expr: max(bailey_stream_up) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The stream of runs answers nobody. NATS may have lost its quorum."}
      - alert: BaileyProcessDown
        expr: up{job="bailey"} == 0 or bailey_ready == 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} is down or not ready."}
      - alert: BaileyLagging
        expr: bailey_stream_lag_messages > 1000
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The {{ $labels.service }} at {{ $labels.instance }} is {{ $value }} messages behind."}
      - alert: BaileyRunsWaiting
        expr: max by (tenant) (bailey_queue_oldest_seconds) > 600
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A run of {{ $labels.tenant }} has waited over ten minutes for a box."}
      - alert: BaileyBoxesDying
        expr: max by (kind) (increase(bailey_box_deaths_total{kind!="planned"}[15m])) > 5
        labels: {severity: ticket}
        annotations: {summary: "Boxes keep ending as {{ $labels.kind }}."}
      - alert: BaileyRunGivenUp
        expr: max by (tenant) (increase(bailey_runs_ended_total{outcome="MaxReprovisionsExceeded"}[15m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "A run of {{ $labels.tenant }} died more often than it may be rebuilt."}
      - alert: BaileyMessagesRejected
        expr: max(increase(bailey_events_total{verdict="rejected"}[15m])) > 100
        labels: {severity: ticket}
        annotations: {summary: "Something is publishing malformed or unsigned messages. See `bailey audit ignored`."}
      - alert: BaileyVersionsDiffer
        expr: count(count by (version) (bailey_build_info)) > 1
        for: 1d
        labels: {severity: ticket}
        annotations: {summary: "An upgrade was left unfinished."}
