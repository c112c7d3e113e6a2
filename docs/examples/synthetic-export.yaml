# How to read synthetic-export.txt.
patient: {column: Fallnr}
time: {column: Zeitpunkt, zone: Europe/Berlin, date_order: day-first}
columns:
  AF: {measure: respiratory_rate}
  Sättigung: {measure: spo2}
  O2-Gabe: {measure: on_oxygen}
  RR sys: {measure: systolic_bp}
  Puls: {measure: heart_rate}
  Vigilanz: {measure: acvpu}
  Temp: {measure: temperature, unit: Cel}
