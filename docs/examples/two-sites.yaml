# A made-up hospital on two sites. Its limits show the keys, and are no clinical advice.
time_zone: Europe/London
display_units: si

measures:
  ketones: {label: Blood ketones, unit: mmol/L, plausible: [0, 15]}

scores:
  mews:
    label: MEWS
    parts: # each band: its lowest value, then its points
      systolic_bp: [[0, 3], [71, 2], [81, 1], [101, 0], [200, 2]]
      heart_rate: [[0, 2], [41, 1], [51, 0], [101, 1], [111, 2], [130, 3]]
      respiratory_rate: [[0, 2], [9, 0], [15, 1], [21, 2], [30, 3]]
      temperature: [[0, 2], [35, 0], [38.5, 2]]
      acvpu: {A: 0, C: 1, V: 1, P: 2, U: 3}
    levels:
      - {from: 0, name: low, observe_every: 8h}
      - {from: 5, name: high, severity: urgent, observe_every: 30m}

rules:
  thresholds:
    calcium: {critical_high: 3.2}
  custom:
    - name: ketoacidosis
      when: ketones >= 3 and glucose > 11
      severity: urgent
      says: Possible diabetic ketoacidosis
      response: Take a venous gas, and call the registrar.

sites:
  North: {}
  Island:
    time_zone: Atlantic/Azores
    paging:
      steps: [{roles: [resident doctor], wait: 10m}]

wards:
  ICU:
    site: North
    rules:
      thresholds:
        heart_rate: {critical_high: 160}
      triggers:
        news2: {urgent: 9, critical: 12, red: warning}
    paging:
      steps: [{roles: [intensivist], wait: 5m}]
  5A: {site: North}
  Harbour:
    site: Island
    primary: mews
