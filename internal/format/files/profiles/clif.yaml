# The Common Longitudinal ICU data Format, versions 2 and 3. Each hospitalization is one patient.
patient: {column: hospitalization_id}
time: {zone: UTC}
tables:
  # vitals
  - time: {column: measured_dttm, or: [recorded_dttm]}
    measure: {column: vital_category}
    value: {column: vital_value}
    codes:
      heart_rate: {measure: heart_rate}
      respiratory_rate: {measure: respiratory_rate}
      spo2: {measure: spo2}
      temp_c: {measure: temperature, unit: Cel}
      sbp: {measure: systolic_bp}
      dbp: {measure: diastolic_bp}
      map: {measure: map}
      weight_kg: {measure: weight, unit: kg}

  # labs
  - time: {column: lab_collect_dttm, or: [lab_result_dttm]}
    measure: {column: lab_category}
    value: {column: lab_value_numeric, or: [lab_value]}
    unit: {column: reference_unit}
    source: lab
    codes:
      bilirubin_total: {measure: bilirubin, unit: mg/dL}
      calcium_total: {measure: calcium, unit: mg/dL}
      crp: {measure: crp, unit: mg/L}
      creatinine: {measure: creatinine, unit: mg/dL}
      glucose: {measure: glucose, unit: mg/dL}
      glucose_serum: {measure: glucose, unit: mg/dL}
      glucose_fingerstick: {measure: glucose, unit: mg/dL}
      hemoglobin: {measure: haemoglobin, unit: g/dL}
      inr: {measure: inr, units: {(no units): "1"}}
      lactate: {measure: lactate, unit: mmol/L}
      magnesium: {measure: magnesium, unit: mg/dL}
      neutrophils_absolute: {measure: neutrophils, unit: 10*3/uL}
      pco2_arterial: {measure: paco2, unit: mmHg}
      ph_arterial: {measure: ph, units: {(no units): "1"}}
      platelet_count: {measure: platelets, unit: 10*3/uL}
      po2_arterial: {measure: pao2, unit: mmHg}
      potassium: {measure: potassium, unit: mmol/L}
      sodium: {measure: sodium, unit: mmol/L}
      troponin_i: {measure: troponin, unit: ng/L}
      troponin_t: {measure: troponin, unit: ng/L}
      wbc: {measure: wbc, unit: 10*3/uL}

  # patient_assessments
  - time: {column: recorded_dttm}
    measure: {column: assessment_category}
    value: {column: numerical_value, or: [categorical_value, text_value]}
    codes:
      avpu: {measure: acvpu}
      gcs_eye: {measure: gcs_eye}
      # Data from MIMIC has 0 for a patient with a tube.
      gcs_verbal: {measure: gcs_verbal, answers: {"0": NT, "0.0": NT}}
      gcs_motor: {measure: gcs_motor}
      gcs_total: {measure: gcs_total}

  # respiratory_support
  - time: {column: recorded_dttm}
    columns:
      device_category: {measure: oxygen_device, answers: {other: oxygen}}
      fio2_set: {measure: fio2, unit: "1"}
      lpm_set: {measure: oxygen_flow, unit: L/min}
    also:
      device_category:
        measure: respiratory_support
        answers:
          imv: "true"
          nippv: "true"
          cpap: "true"
          high flow nc: "false"
          hfnc: "false"
          face mask: "false"
          face_mask: "false"
          trach collar: "false"
          trach_collar: "false"
          t_piece: "false"
          nasal cannula: "false"
          nasal_cannula: "false"
          room air: "false"
          room_air: "false"
          other: "false"

  # hospitalization
  - time: {column: admission_dttm}
    age: {column: age_at_admission}
