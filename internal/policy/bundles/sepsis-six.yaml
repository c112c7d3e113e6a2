label: Sepsis Six
source: "The UK Sepsis Trust's six tasks for the first hour (Daniels and others, 2011). How long before time zero each counts is Vigil's own choice."
group: sepsis
trigger:
  - alert: sepsis_screen
look_back: 3h
watch: 6h
elements:
  # A saturation that is already on target needs no oxygen, and only staff know the target.
  - name: oxygen
    label: oxygen to the target saturation
    within: 1h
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
  - name: fluids
    label: fluid challenge
    within: 1h
    done_by: {treatment: crystalloid}
    runs_for: 30m
    counts_before: 3h
  - name: lactate
    within: 1h
    done_by: {reading: lactate}
    counts_before: 3h
  - name: urine_output
    label: monitoring of urine output
    within: 1h
    done_by: {reading: urine_output, staff: true}
    counts_before: 1h
