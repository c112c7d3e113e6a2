label: Acute kidney injury
source: "NICE QS76 (2023) for the review within 6 h of a stage 2 result. Advancing Quality's AKI measures (2015) for the 24 h elements."
# Stages 2 and 3, which page. A result can come hours after its sample, so the clock starts with the alert.
trigger:
  - {alert: aki, severity: urgent, from_arrival: true}
  - {alert: aki_urine, severity: urgent, from_arrival: true}
remind_before: 1h
quiet: 72h
elements:
  - name: clinical_review
    label: review of fluids, sepsis and obstruction
    within: 6h
    counts_before: 6h
  - name: medication_review
    label: review of drugs that harm the kidneys
    within: 24h
    counts_before: 6h
  - name: urine_dipstick
    within: 24h
    counts_before: 24h
    severity: warning
  - name: repeat_creatinine
    within: 24h
    done_by: {reading: creatinine}
  # Neither is for every patient, so what is asked for is the decision.
  - name: ultrasound_and_referral
    label: decision on ultrasound and renal referral
    within: 24h
    counts_before: 6h
    severity: warning
