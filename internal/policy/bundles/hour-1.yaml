label: Hour-1
source: "Surviving Sepsis Campaign bundle, 2018 update (Levy, Evans and Rhodes). The look back, and the 4 h for a second lactate, are Vigil's own."
group: sepsis
trigger:
  - alert: sepsis_screen
look_back: 3h
watch: 6h
elements:
  - name: lactate
    within: 1h
    done_by: {reading: lactate}
    counts_before: 3h
  - name: blood_cultures
    within: 1h
    done_by: {treatment: blood_culture}
    before: antibiotics
    counts_before: 24h
  - name: antibiotics
    within: 1h
    done_by: {treatment: antibiotic}
    counts_before: 24h
  - name: repeat_lactate
    when: {reading: {lactate: above 2 mmol/L}}
    within: 4h
    from: time_zero
    done_by: {reading: lactate}
  - name: fluids
    when:
      - reading: {lactate: 4 mmol/L or more}
      - reading: {systolic_bp: below 90 mmHg, map: below 65 mmHg}
        because: hypotension
    within: 1h
    from: time_zero
    done_by: {treatment: crystalloid}
    ml_per_kg: 30
    runs_for: 1h
    counts_before: 6h
  - name: vasopressors
    when:
      reading: {systolic_bp: below 90 mmHg, map: below 65 mmHg}
      after: fluids
      because: hypotension despite fluids
    within: 1h
    from: time_zero
    done_by:
      treatment: vasopressor
      reading: [norepinephrine, epinephrine, dopamine, phenylephrine, vasopressin]
    counts_from: time_zero
    counts_before: 24h
