# Each capability has a package of queries. generate.sh runs this, and gives them all one set of row types.
version: "2"
sql:
  - &capability
    engine: postgresql
    schema: migrations
    queries: postgresdb
    gen:
      go: &go
        out: postgresdb
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        omit_sqlc_version: true
        initialisms: [id, mrn, url, fhir, yaml]
  - {<<: *capability, queries: ../policies/policiesdb, gen: {go: {<<: *go, out: ../policies/policiesdb}}}
  - {<<: *capability, queries: ../wards/wardsdb, gen: {go: {<<: *go, out: ../wards/wardsdb}}}
  - {<<: *capability, queries: ../people/peopledb, gen: {go: {<<: *go, out: ../people/peopledb}}}
  - {<<: *capability, queries: ../access/accessdb, gen: {go: {<<: *go, out: ../access/accessdb}}}
  - {<<: *capability, queries: ../../chart/chartdb, gen: {go: {<<: *go, out: ../../chart/chartdb}}}
  - {<<: *capability, queries: ../../intake/intakedb, gen: {go: {<<: *go, out: ../../intake/intakedb}}}
  - {<<: *capability, queries: ../../monitor/alerts/alertsdb, gen: {go: {<<: *go, out: ../../monitor/alerts/alertsdb}}}
  - {<<: *capability, queries: ../../monitor/scoring/scoringdb, gen: {go: {<<: *go, out: ../../monitor/scoring/scoringdb}}}
  - {<<: *capability, queries: ../../monitor/overdue/overduedb, gen: {go: {<<: *go, out: ../../monitor/overdue/overduedb}}}
  - {<<: *capability, queries: ../../monitor/bundles/bundlesdb, gen: {go: {<<: *go, out: ../../monitor/bundles/bundlesdb}}}
  - {<<: *capability, queries: ../../monitor/changes/changesdb, gen: {go: {<<: *go, out: ../../monitor/changes/changesdb}}}
  - {<<: *capability, queries: ../../outbound/outbounddb, gen: {go: {<<: *go, out: ../../outbound/outbounddb}}}
  - {<<: *capability, queries: ../../recovery/recoverydb, gen: {go: {<<: *go, out: ../../recovery/recoverydb}}}
  - {<<: *capability, queries: ../../paging/pagingdb, gen: {go: {<<: *go, out: ../../paging/pagingdb}}}
  - {<<: *capability, queries: ../../paging/response/responsedb, gen: {go: {<<: *go, out: ../../paging/response/responsedb}}}
  - {<<: *capability, queries: ../../discharge/dischargedb, gen: {go: {<<: *go, out: ../../discharge/dischargedb}}}
  - {<<: *capability, queries: ../../projection/search/searchdb, gen: {go: {<<: *go, out: ../../projection/search/searchdb}}}
  - {<<: *capability, queries: ../../projection/lake/lakedb, gen: {go: {<<: *go, out: ../../projection/lake/lakedb}}}
  - {<<: *capability, queries: ../../projection/analytics/analyticsdb, gen: {go: {<<: *go, out: ../../projection/analytics/analyticsdb}}}
  - {<<: *capability, queries: ../../projection/timeline/timelinedb, gen: {go: {<<: *go, out: ../../projection/timeline/timelinedb}}}
  - {<<: *capability, queries: ../../ops/canary/canarydb, gen: {go: {<<: *go, out: ../../ops/canary/canarydb}}}
  - {<<: *capability, queries: ../../ops/losses/lossesdb, gen: {go: {<<: *go, out: ../../ops/losses/lossesdb}}}
  - {<<: *capability, queries: ../../web/board/boarddb, gen: {go: {<<: *go, out: ../../web/board/boarddb}}}
  - {<<: *capability, queries: ../../web/fhirapi/fhirapidb, gen: {go: {<<: *go, out: ../../web/fhirapi/fhirapidb}}}
  - {<<: *capability, queries: ../../web/webdb, gen: {go: {<<: *go, out: ../../web/webdb}}}
  - {<<: *capability, queries: ../../reporting/reportingdb, gen: {go: {<<: *go, out: ../../reporting/reportingdb, initialisms: [id]}}}
  - {<<: *capability, queries: ../../../cmd/vigil/internal/retention/retentiondb, gen: {go: {<<: *go, out: ../../../cmd/vigil/internal/retention/retentiondb}}}
  # Only the row types of this are kept.
  - <<: *capability
    gen: {go: {<<: *go, out: models}}
    queries:
      - postgresdb
      - ../policies/policiesdb
      - ../wards/wardsdb
      - ../people/peopledb
      - ../access/accessdb
      - ../../chart/chartdb
      - ../../intake/intakedb
      - ../../monitor/alerts/alertsdb
      - ../../monitor/scoring/scoringdb
      - ../../monitor/overdue/overduedb
      - ../../monitor/bundles/bundlesdb
      - ../../monitor/changes/changesdb
      - ../../outbound/outbounddb
      - ../../recovery/recoverydb
      - ../../paging/pagingdb
      - ../../paging/response/responsedb
      - ../../discharge/dischargedb
      - ../../projection/search/searchdb
      - ../../projection/lake/lakedb
      - ../../projection/analytics/analyticsdb
      - ../../projection/timeline/timelinedb
      - ../../ops/canary/canarydb
      - ../../ops/losses/lossesdb
      - ../../web/board/boarddb
      - ../../web/fhirapi/fhirapidb
      - ../../web/webdb
      - ../../../cmd/vigil/internal/retention/retentiondb
overrides:
  go:
    overrides:
      - {db_type: uuid, go_type: github.com/google/uuid.UUID}
      - {db_type: uuid, nullable: true, go_type: {import: github.com/google/uuid, type: UUID, pointer: true}}
      - {db_type: timestamptz, go_type: time.Time}
      - {db_type: timestamptz, nullable: true, go_type: {import: time, type: Time, pointer: true}}
      - {db_type: pg_catalog.timestamptz, go_type: time.Time}
      - {db_type: pg_catalog.timestamptz, nullable: true, go_type: {import: time, type: Time, pointer: true}}
      - {db_type: date, nullable: true, go_type: {import: time, type: Time, pointer: true}}
      - {db_type: pg_catalog.int4, go_type: int}
      - {db_type: pg_catalog.int4, nullable: true, go_type: {type: int, pointer: true}}
      - {column: "*.severity", go_type: github.com/vigil-health/vigil/internal/clinical.Severity}
      - {column: "*.rule", go_type: github.com/vigil-health/vigil/internal/clinical.Rule}
      - {column: told_results.score_name, go_type: github.com/vigil-health/vigil/internal/clinical.ScoreName}
      - {column: encounters.status, go_type: github.com/vigil-health/vigil/internal/clinical.StayStatus}
      - {column: encounters.disposition, go_type: github.com/vigil-health/vigil/internal/clinical.Disposition}
      - {column: encounter_settings.settings, go_type: github.com/vigil-health/vigil/internal/clinical.Settings}
      - {column: observations.measure, go_type: github.com/vigil-health/vigil/internal/clinical.Measure}
      - {column: observations.code, go_type: github.com/vigil-health/vigil/internal/clinical.Code}
      - {column: observations.comparator, go_type: github.com/vigil-health/vigil/internal/clinical.Comparator}
      - {column: observations.source, go_type: github.com/vigil-health/vigil/internal/clinical.Source}
      - {column: observations.flag, go_type: github.com/vigil-health/vigil/internal/clinical.Flag}
      - {column: observations.status, go_type: github.com/vigil-health/vigil/internal/clinical.ReadingStatus}
      - {column: scores.name, go_type: github.com/vigil-health/vigil/internal/clinical.ScoreName}
      - {column: explained_scores.name, go_type: github.com/vigil-health/vigil/internal/clinical.ScoreName}
      - {column: alerts.better_peak, go_type: github.com/vigil-health/vigil/internal/clinical.Severity}
      - {column: alerts.explanation, go_type: github.com/vigil-health/vigil/internal/clinical.Explanation}
      - {column: alerts.status, go_type: github.com/vigil-health/vigil/internal/clinical/triage.Status}
      - {column: alerts.ended_with, go_type: github.com/vigil-health/vigil/internal/clinical/triage.StayChange}
      - {column: alerts.audience, go_type: github.com/vigil-health/vigil/internal/clinical/triage.Audience}
      - {column: alert_history.kind, go_type: github.com/vigil-health/vigil/internal/clinical/triage.ChangeKind}
      - {column: alert_history.explanation, go_type: github.com/vigil-health/vigil/internal/clinical.Explanation}
      - {column: pages.shown, go_type: {import: github.com/vigil-health/vigil/internal/clinical/triage, type: Sighting, slice: true}}
      - {column: episodes.audience, go_type: github.com/vigil-health/vigil/internal/clinical/triage.Audience}
      - {column: page_requests.reason, go_type: github.com/vigil-health/vigil/internal/clinical/triage.Reason}
      - {column: sepsis_bundles.protocol, go_type: github.com/vigil-health/vigil/internal/clinical/care.Protocol}
      - {column: sepsis_bundles.bundle_group, go_type: github.com/vigil-health/vigil/internal/clinical/care.Group}
      - {column: sepsis_bundles.status, go_type: github.com/vigil-health/vigil/internal/clinical/care.Status}
      - {column: sepsis_bundles.elements, go_type: github.com/vigil-health/vigil/internal/clinical/care.Elements}
      - {column: treatment_reports.report, go_type: github.com/vigil-health/vigil/internal/clinical/treatment.Report}
      - {column: treatment_reports.role, go_type: github.com/vigil-health/vigil/internal/platform/auth.Role}
      - {column: calls.cause, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Cause}
      - {column: pages.kind, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.PageKind}
      - {column: text_codes.kind, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.PageKind}
      - {column: spoken_pages.kind, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.PageKind}
      - {column: pages.status, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.PageStatus}
      - {column: pages.recipient, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Role}
      - {column: page_messages.channel, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Channel}
      - {column: page_callbacks.channel, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Channel}
      - {column: page_deliveries.channel, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Channel}
      - {column: rota_shifts.role, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Role}
      - {column: rota_overrides.role, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Role}
      - {column: rota_imported_shifts.role, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Role}
      - {column: pages.also_as, go_type: {import: github.com/vigil-health/vigil/internal/clinical/escalation, type: Role, slice: true}}
      - {column: sessions.identity, go_type: github.com/vigil-health/vigil/internal/platform/auth.Identity}
      - {column: access_grants.identity, go_type: github.com/vigil-health/vigil/internal/platform/auth.Identity}
      - {column: rota_gaps.role, go_type: github.com/vigil-health/vigil/internal/clinical/escalation.Role}
      - {column: cases.topic, go_type: github.com/vigil-health/vigil/internal/events.Topic}
      - {column: outbox.topic, go_type: github.com/vigil-health/vigil/internal/events.Topic}
      - {column: outbox.headers, go_type: github.com/vigil-health/vigil/internal/events.Headers}
      - {column: inbound_messages.role, go_type: github.com/vigil-health/vigil/internal/platform/auth.Role}
      - {column: reports.status, go_type: github.com/vigil-health/vigil/internal/reporting/state.Report}
      - {column: reports.frequency, go_type: github.com/vigil-health/vigil/internal/reporting/facility.Trigger}
      - {column: facilities.settings, go_type: github.com/vigil-health/vigil/internal/reporting/facility.Facility}
      - {column: acquisition_log.query, go_type: github.com/vigil-health/vigil/internal/reporting/facility.Query}
      - {column: report_entries.findings, go_type: github.com/vigil-health/vigil/internal/reporting/payload.Findings}
      - {column: report_entries.status, go_type: github.com/vigil-health/vigil/internal/reporting/state.Entry}
      - {column: report_work.stage, go_type: github.com/vigil-health/vigil/internal/reporting/state.Stage}
      - {column: "*.phase", go_type: github.com/vigil-health/vigil/internal/reporting/state.Phase}
      - {column: acquisition_log.status, go_type: github.com/vigil-health/vigil/internal/reporting/state.Query}
      - {column: users.role, go_type: github.com/vigil-health/vigil/internal/platform/auth.Role}
      - {column: access_grants.role, go_type: github.com/vigil-health/vigil/internal/platform/auth.Role}
      - {column: "*.limited_to", go_type: {import: github.com/vigil-health/vigil/internal/platform/auth, type: Limit, pointer: true}}
      - {column: sessions.role, go_type: github.com/vigil-health/vigil/internal/platform/auth.Role}
      - {column: audit_entries.role, go_type: github.com/vigil-health/vigil/internal/platform/auth.Role}
