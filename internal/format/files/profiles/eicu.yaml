# The eICU Collaborative Research Database. Each stay in a unit is one patient.
patient: {column: patientunitstayid}
# Times are minutes from admission to the unit. A fixed anchor makes a second import add nothing.
time: {minutes_after: 2015-01-01T00:00:00Z}
tables:
  # vitalPeriodic and vitalAperiodic
  - time: {column: observationoffset}
    source: monitor
    columns:
      heartrate: {measure: heart_rate}
      respiration: {measure: respiratory_rate}
      sao2: {measure: spo2}
      temperature: {measure: temperature, unit: Cel}
      systemicsystolic: {measure: systolic_bp}
      systemicdiastolic: {measure: diastolic_bp}
      systemicmean: {measure: map}
      noninvasivesystolic: {measure: systolic_bp}
      noninvasivediastolic: {measure: diastolic_bp}
      noninvasivemean: {measure: map}

  # nurseCharting
  - time: {column: nursingchartoffset}
    group: {column: nursingchartcelltypevallabel}
    measure: {column: nursingchartcelltypevalname}
    value: {column: nursingchartvalue}
    source: manual
    codes:
      Heart Rate|Heart Rate: {measure: heart_rate}
      Respiratory Rate|Respiratory Rate: {measure: respiratory_rate}
      O2 Saturation|O2 Saturation: {measure: spo2}
      Temperature|Temperature (C): {measure: temperature, unit: Cel}
      Temperature|Temperature (F): {measure: temperature, unit: "[degF]"}
      Non-Invasive BP|Non-Invasive BP Systolic: {measure: systolic_bp}
      Non-Invasive BP|Non-Invasive BP Diastolic: {measure: diastolic_bp}
      Non-Invasive BP|Non-Invasive BP Mean: {measure: map}
      Invasive BP|Invasive BP Systolic: {measure: systolic_bp}
      Invasive BP|Invasive BP Diastolic: {measure: diastolic_bp}
      Invasive BP|Invasive BP Mean: {measure: map}
      MAP (mmHg)|Value: {measure: map}
      Arterial Line MAP (mmHg)|Value: {measure: map}
      O2 Admin Device|O2 Admin Device: {measure: oxygen_device, answers: {BiPAP/CPAP: BiPAP, other: oxygen}}
      # One field holds litres and percentages. A number that could be either says only that oxygen was given.
      O2 L/%|O2 L/%:
        measure: oxygen_flow
        unit: L/min
        answers: {
          "21": RA, "24": oxygen, "28": oxygen, "30": oxygen, "35": oxygen, "40": oxygen, "45": oxygen, "50": oxygen,
          "55": oxygen, "60": oxygen, "65": oxygen, "70": oxygen, "75": oxygen, "80": oxygen, "85": oxygen, "90": oxygen, "95": oxygen, "100": oxygen
          }
      Glasgow coma score|GCS Total: {measure: gcs_total, answers: {Unable to score due to medication: not_measurable}}
      Glasgow coma score|Eyes: {measure: gcs_eye}
      Glasgow coma score|Verbal: {measure: gcs_verbal}
      Glasgow coma score|Motor: {measure: gcs_motor}
      Score (Glasgow Coma Scale)|Value: {measure: gcs_total}

  # lab, whose labresult is in one unit for each labname
  - time: {column: labresultoffset}
    measure: {column: labname}
    value: {column: labresult, or: [labresulttext]}
    revised: {column: labresultrevisedoffset}
    source: lab
    codes:
      bedside glucose: {measure: glucose, unit: mg/dL}
      calcium: {measure: calcium, unit: mg/dL}
      creatinine: {measure: creatinine, unit: mg/dL}
      FiO2: {measure: fio2, unit: "%"}
      glucose: {measure: glucose, unit: mg/dL}
      Hgb: {measure: haemoglobin, unit: g/dL}
      lactate: {measure: lactate, unit: mmol/L}
      magnesium: {measure: magnesium, unit: mg/dL}
      paCO2: {measure: paco2, unit: mmHg}
      paO2: {measure: pao2, unit: mmHg}
      pH: {measure: ph}
      platelets x 1000: {measure: platelets, unit: 10*3/uL}
      potassium: {measure: potassium, unit: mmol/L}
      PT - INR: {measure: inr}
      sodium: {measure: sodium, unit: mmol/L}
      total bilirubin: {measure: bilirubin, unit: mg/dL}
      troponin - I: {measure: troponin, unit: ng/mL}
      troponin - T: {measure: troponin, unit: ng/mL}
      WBC x 1000: {measure: wbc, unit: 10*3/uL}

  # intakeOutput. Hospitals chose their own labels; these are the volumes, and not the counts of voids.
  - time: {column: intakeoutputoffset}
    measure: {column: celllabel}
    value: {column: cellvaluenumeric}
    source: manual
    codes:
      Bodyweight (kg): {measure: weight, unit: kg}
      Urine: &urine {measure: urine_output, unit: mL}
      Urine Output: *urine
      Urine Output-*: *urine
      Urine Output (mL)*: *urine
      Urinary Catheter Output*: *urine
      Urine Catheter: *urine
      Urethral Catheter: *urine
      Indwelling Catheter Output: *urine
      Indwelling Foley: *urine
      Foley: *urine
      Foley Cath: *urine
      Foley Catheter: *urine
      Condom Cath*: *urine
      Straight Cath*: *urine
      Suprapubic Urine Output: *urine
      Voided Amount: *urine

  # patient
  - age: {column: age}
    columns:
      admissionweight: {measure: weight, unit: kg}
