# For operators. Route them by a way that does not depend on Vigil.
groups:
  - name: vigil
    rules:
      - alert: VigilDown
        # Not by `up`, whose labels differ from one way of scraping to another.
        expr: absent(vigil_build_info)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No Vigil process answers. Start the downtime procedure."}
      - alert: VigilCanaryLate
        expr: max(vigil_canary_late) == 1
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "The canary is not getting from intake to page; /readyz names the stage."}
      - alert: VigilNoRelay
        expr: max(vigil_relay_active) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No relay is working, so nothing new is scored."}
      - alert: VigilOutboxStuck
        expr: max(vigil_outbox_age_seconds) > 30
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "Events are not reaching Kafka."}
      - alert: VigilScoringLags
        expr: max by (group) (kafka_consumer_lag_seconds{group=~"warning-evaluator|news2-scoring|sepsis-engine|gcs-scoring|sofa-scoring|trend-analyzer|notification-publisher"}) > 30
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.group }} is behind, so scores or pages are late."}
      - alert: VigilPageUndelivered
        expr: sum(increase(vigil_pages_failed_total[10m])) > 0
        for: 0s
        labels: {severity: critical}
        annotations: {summary: "No channel could deliver a page. Ring the ward."}
      - alert: VigilBackstopPaging
        expr: sum(increase(vigil_backstop_pages_total[10m])) > 0
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "Pages are going straight from Postgres; look at Kafka, Temporal and RabbitMQ."}
      - alert: VigilDeadlinesMissed
        expr: sum(increase(vigil_backstop_deadlines_total[10m])) > 0
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "Workflows are missing their deadlines, which are being kept from Postgres; look at Temporal and the worker."}
      - alert: VigilQueueHasNoPoller
        # Every role asks Temporal, so this fires when no worker is there to be scraped.
        expr: max by (task_queue) (vigil_task_queue_pollers) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No worker polls {{ $labels.task_queue }}, so its workflows stand still."}
      - alert: VigilWorkflowTasksFailing
        # Temporal comes to leave 10 minutes between the tries of a task.
        expr: sum by (workflow_type) (increase(temporal_workflow_task_execution_failed_total[15m]) and on (job, instance) vigil_build_info) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Tasks of {{ $labels.workflow_type }} workflows are failing; the worker's log says why."}
      - alert: VigilWorkflowsBlocked
        expr: max(vigil_workflows_blocked) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A workflow is blocked by a task that keeps failing; the Health page says how to find it."}
      - alert: VigilPagesSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(vigil_page_delivery_seconds_bucket[10m]))) > 5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Pages take more than 5 s to deliver."}
      - alert: VigilOtherGroupLags
        expr: max by (group) (kafka_consumer_lag_seconds{group!~"warning-evaluator|news2-scoring|sepsis-engine|gcs-scoring|sofa-scoring|trend-analyzer|notification-publisher"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.group }} is half an hour behind."}
      - alert: VigilEventsLost
        expr: sum by (group) (increase(vigil_events_lost_total[1h])) > 0
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "Kafka lost events that {{ $labels.group }} had not read."}
      - alert: VigilCaseWaiting
        expr: max by (group) (vigil_case_age_seconds) > 900
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.group }} has a case that is 15 minutes old; see vigil dead-letters."}
      - alert: VigilResultsUnsent
        expr: max by (kind) (vigil_outbound_age_seconds) > 300
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "A score or an alert has waited 5 minutes for a receiver ({{ $labels.kind }}). Paging is unaffected."}
      - alert: VigilRotaGap
        expr: sum(increase(vigil_rota_gaps_total[1h])) > 0
        for: 0s
        labels: {severity: warning}
        annotations: {summary: "A call skipped a role that nobody holds."}
      - alert: VigilAtCapacity
        expr: sum(rate(vigil_http_request_seconds_count{status="429"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Senders are being told to wait."}
      - alert: VigilRequestsFailing
        expr: sum(rate(vigil_http_request_seconds_count{status=~"5.."}[5m])) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Requests are failing, so readings may not be getting in."}
