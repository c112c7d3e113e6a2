label: Post-fall neurological observations
source: "NICE's head injury guidance (CG176, now NG232) for the intervals, which the NPSA's report on inpatient falls (2011) applies when a head injury cannot be excluded. The end at 24 h, and the times for the check and the examination, are Vigil's own."
# No reading tells of a fall. Time zero is the time of the fall.
trigger: staff
remind_before: 5m
quiet: 12h
elements:
  - name: injury_check
    label: check for fracture and spinal injury
    within: 15m
    # It comes before the patient is moved, so it has often been done by the time that the bundle is started.
    severity: warning
  - name: medical_examination
    within: 30m
  - name: neuro_observations
    label: GCS, pupils and limb movements
    repeat:
      - {every: 30m, for: 2h}
      - {every: 1h, for: 4h}
      - {every: 2h, for: 18h}
    restart_when: {gcs_total: below 15, gcs_eye: below 4, gcs_verbal: below 5, gcs_motor: below 6}
    # The motor response stands for a GCS that is charted in parts.
    done_by: {reading: [gcs_total, gcs_motor], staff: true}
