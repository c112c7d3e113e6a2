# A ward policy for intensive care, where a nurse is at the bedside and the monitor has alarms of its own.
# It is a starting point that no clinician has reviewed: agree each line with the unit, and backtest it on the unit's own stays.
wards:
  ICU:
    rules:
      # Most patients here would trigger NEWS2 on a ward. It stays on the board, and pages only when it is very high.
      triggers:
        news2: {urgent: 9, critical: 12, red: warning}
      # Each critical limit is further out than a ward's. The warnings and the extreme limits are unchanged.
      thresholds:
        heart_rate: {critical_high: 150}
        respiratory_rate: {critical_low: 6, critical_high: 40}
        spo2: {critical_low: 85}
        systolic_bp: {critical_low: 75}
        map: {critical_low: below 55}
    alerts:
      # The unit titrates oxygen and vasopressors itself, so these changes are shown and call nobody.
      never_page: [oxygen_rise, systolic_fall, pulse_above_systolic]
      reminder: 8h
    paging:
      # The rota must fill each of these roles for the ward.
      steps:
        - {roles: [nurse in charge], wait: 3m}
        - {roles: [registrar], wait: 5m}
        - {roles: [consultant], wait: 10m}
