label: SEP-1
source: "The 3 h and 6 h elements of CMS SEP-1, from published summaries, without its exclusions or its own time zero."
group: sepsis
trigger:
  - alert: sepsis_screen
look_back: 6h
watch: 6h
elements:
  - name: lactate
    within: 3h
    done_by: {reading: lactate}
    counts_before: 6h
  - name: blood_cultures
    within: 3h
    done_by: {treatment: blood_culture}
    before: antibiotics
    counts_before: 24h
  - name: antibiotics
    within: 3h
    done_by: {treatment: antibiotic}
    counts_before: 24h
  - name: repeat_lactate
    when: {reading: {lactate: above 2 mmol/L}}
    within: 6h
    from: time_zero
    done_by: {reading: lactate}
  - name: fluids
    when:
      - reading: {lactate: 4 mmol/L or more}
      - reading: {systolic_bp: below 90 mmHg, map: below 65 mmHg}
        twice_within: 3h
        because: hypotension
    within: 3h
    done_by: {treatment: crystalloid}
    ml_per_kg: 30
    runs_for: 1h
    counts_before: 6h
  - name: vasopressors
    when:
      reading: {systolic_bp: below 90 mmHg, map: below 65 mmHg}
      twice_running: true
      after_end_of: fluids
      because: hypotension that persists after fluids
    within: 6h
    # Both run from the onset of shock.
    shares_clock_with: reassessment
    done_by:
      treatment: vasopressor
      reading: [norepinephrine, epinephrine, dopamine, phenylephrine, vasopressin]
    counts_from: time_zero
    counts_before: 24h
  - name: reassessment
    label: reassessment of volume and perfusion
    when:
      - reading: {lactate: 4 mmol/L or more}
      - reading: {systolic_bp: below 90 mmHg, map: below 65 mmHg}
        twice_running: true
        after_end_of: fluids
        because: hypotension that persists after fluids
    within: 6h
    counts_from: fluids
