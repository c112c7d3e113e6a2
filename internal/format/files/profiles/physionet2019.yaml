# The PhysioNet/Computing in Cardiology Challenge 2019 files: one ICU stay each, one row an hour.
about: >-
  These are intensive-care stays, charted hourly, from the PhysioNet/Computing in Cardiology Challenge 2019
  (Reyna and others, doi 10.13026/v64v-d857, CC BY 4.0). They have no level of consciousness and no suspected infection,
  and say little about a general ward.
# The challenge moved its label 6 hours ahead of the onset of sepsis.
outcome_offsets: {SepsisLabel: 6h}
delimiter: "|"
patient: {from_file_name: true}
# The files have no dates. A fixed anchor makes a second import add nothing.
time: {column: ICULOS, hours_after: 2019-01-01T00:00:00Z}
columns:
  HR: {measure: heart_rate}
  O2Sat: {measure: spo2}
  Temp: {measure: temperature, unit: Cel}
  SBP: {measure: systolic_bp}
  MAP: {measure: map}
  DBP: {measure: diastolic_bp}
  Resp: {measure: respiratory_rate}
  # The published column list says % for FiO2 and mg/dL for lactate. The values are a fraction and mmol/L.
  FiO2: {measure: fio2, unit: "1"}
  Lactate: {measure: lactate, unit: mmol/L}
  pH: {measure: ph}
  PaCO2: {measure: paco2, unit: mmHg}
  # The list says mmol/dL for magnesium. The values are in mg/dL.
  Magnesium: {measure: magnesium, unit: mg/dL}
  Calcium: {measure: calcium, unit: mg/dL}
  TroponinI: {measure: troponin, unit: ng/mL}
  Creatinine: {measure: creatinine, unit: mg/dL}
  Glucose: {measure: glucose, unit: mg/dL}
  Potassium: {measure: potassium, unit: mmol/L}
  Bilirubin_total: {measure: bilirubin, unit: mg/dL}
  Hgb: {measure: haemoglobin, unit: g/dL}
  WBC: {measure: wbc, unit: 10*9/L}
  Platelets: {measure: platelets, unit: 10*9/L}
