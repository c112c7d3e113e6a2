# For measuring what a hospital's own rules cost: every set of vital signs has all ten judged. They are no clinical advice.
rules:
  custom:
    - {name: shock_index, when: heart_rate / systolic_bp >= 1.3, severity: urgent, says: Shock index is 1.3 or more}
    - {name: age_shock_index, when: age * heart_rate / systolic_bp > 90, severity: warning, says: High shock index for age}
    - {name: breathless, when: spo2 / respiratory_rate < 3, severity: warning, says: Fast breathing with a low saturation}
    - {name: hot_and_fast, when: temperature >= 38.5 and heart_rate > 120, severity: warning, says: Fever with a fast pulse}
    - {name: cold_and_slow, when: temperature < 35 and heart_rate < 50, severity: urgent, says: Cold with a slow pulse}
    - {name: hypoxic_on_oxygen, when: on_oxygen and spo2 < 90, severity: urgent, says: Low saturation on oxygen}
    - {name: drowsy_and_slow, when: 'acvpu in ["V", "P", "U"] and respiratory_rate < 10', severity: urgent, says: Drowsy and breathing slowly}
    - {name: cushing, when: systolic_bp > 180 and heart_rate < 55, severity: warning, says: High pressure with a slow pulse}
    - {name: score_and_fever, when: news2 >= 4 and abs(temperature - 37) > 1.5, severity: warning, says: A raised score with an abnormal temperature}
    - {name: labile, when: adult and (systolic_bp < 85 or systolic_bp > 210), severity: warning, says: Pressure is far from normal}
