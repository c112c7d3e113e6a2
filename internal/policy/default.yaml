# Vigil's built-in hospital policy. A hospital's own file, given with --config,
# needs only the lines that it changes. Durations are written 90s, 30m or 4h.

# The zone of shifts and of times in pages, as an IANA name.
time_zone: UTC

# The units in which staff read and write measures, and in which this file's bare numbers are: si, us,
# or a unit for each measure, as in "{glucose: mmol/L, temperature: °F}". The API keeps to canonical units.
display_units: {}

# The hospital's own measures, numeric or coded. For example:
#   ferritin: {label: Ferritin, unit: ug/L, plausible: [0, 100000], loinc: [2276-4]}
#   mobility: {values: [independent, assisted, bedbound]}
measures: {}

# The hospital's own scores. Each band is its lowest value, then its points. For example:
#   mews:
#     parts:
#       heart_rate: [[0, 2], [41, 1], [51, 0], [101, 1], [111, 2], [130, 3]]
#       acvpu: {A: 0, C: 1, V: 1, P: 2, U: 3}
#     levels: [{from: 0, name: low}, {from: 5, name: high, severity: urgent, observe_every: 30m}]
# "primary: mews", here or for a site or a ward, puts one in place of NEWS2 there. Otherwise it is kept beside it.
scores: {}

# A site or a ward takes any of time_zone, primary, rules, alerts, rounds and paging, over what it inherits. For example:
#   sites: {North: {time_zone: Europe/London}}
#   wards: {ICU: {site: North, also: [ITU], rules: {thresholds: {heart_rate: {critical_high: 160}}}}}
# "also" has the other names that feeds give a site or a ward. Another site's ward of the same name is written "ICU (South)".
sites: {}
wards: {}

rules:
  # How long a vital sign counts toward the primary score and qSOFA. A value exactly this old still does.
  freshness: 4h
  # How long a monitor's pulse, SpO2 or respiration must stand before it raises an
  # alert, and the shorter time for a value past an extreme threshold.
  sustain: 2m
  sustain_extreme: 15s
  # A rise in the primary score of this much, within one risk band, pages again.
  news2_worse_by: 2

  # The totals from which a score is urgent and critical, and the severity of one red
  # parameter, where they are not the chart's: "news2: {urgent: 7, critical: 10, red: warning}".
  triggers: {}
  # The hospital's own rules, as in
  #   - {name: shock_index, when: "heart_rate / systolic_bp >= 1.3", severity: urgent, says: Shock index is 1.3 or more}
  custom: []

  # In the hospital's units, unless one is written. A bare number is itself abnormal:
  # critical_low 40 means 40 or less. "below 60" and "above 2" leave the number out, and "off"
  # removes a default. Passing an extreme pages again, even after a critical alert.
  thresholds:
    heart_rate: {extreme_low: 30, critical_low: 40, warning_low: 50, warning_high: 111, critical_high: 131, extreme_high: 180}
    respiratory_rate: {extreme_low: 4, critical_low: 8, warning_low: 10, warning_high: 25, critical_high: 31}
    spo2: {extreme_low: 70, critical_low: 89, warning_low: 93}
    systolic_bp: {extreme_low: 60, critical_low: 90, warning_low: 100, warning_high: 180, critical_high: 220}
    diastolic_bp: {warning_high: 110, critical_high: 120}
    map: {extreme_low: 40, critical_low: below 60, warning_low: below 65}
    temperature: {critical_low: 35.0 °C, warning_low: 35.5 °C, warning_high: 38.5 °C, critical_high: 40.0 °C}
    oxygen_flow: {warning_high: 10}
    gcs_total: {critical_low: 8, warning_low: 13}
    lactate: {warning_high: above 2 mmol/L, critical_high: 4 mmol/L}
    potassium: {critical_low: below 3.0, warning_low: below 3.5, warning_high: 5.5, critical_high: 6.0}
    sodium: {critical_low: below 120, warning_low: below 130, warning_high: above 150, critical_high: above 160}
    glucose: {critical_low: below 54 mg/dL, warning_low: below 70 mg/dL, warning_high: above 250 mg/dL, critical_high: above 450 mg/dL}
    creatinine: {warning_high: above 2.0 mg/dL, critical_high: 4.0 mg/dL}
    bilirubin: {warning_high: above 2.0 mg/dL, critical_high: 12 mg/dL}
    platelets: {critical_low: 20, warning_low: below 100, critical_high: 1000}
    wbc: {critical_low: 1, warning_low: 2, warning_high: 20, critical_high: 30}
    haemoglobin: {critical_low: 7 g/dL, warning_low: below 8 g/dL}
    inr: {warning_high: above 1.5, critical_high: 5}
    ph: {critical_low: 7.20, warning_low: below 7.30, warning_high: above 7.50, critical_high: 7.60}
    pao2: {critical_low: 50 mmHg, warning_low: below 60 mmHg}
    paco2: {critical_low: below 20 mmHg, warning_high: above 50 mmHg, critical_high: above 65 mmHg}
    calcium: {critical_low: 1.5 mmol/L, warning_low: below 2.0 mmol/L, warning_high: above 2.75 mmol/L, critical_high: 3.25 mmol/L}
    magnesium: {critical_low: 0.4 mmol/L, warning_low: below 0.6 mmol/L, warning_high: above 2 mmol/L, critical_high: 3.7 mmol/L}
    neutrophils: {critical_low: below 0.5, warning_low: below 1}
  # These replace the spo2 line for a patient on NEWS2's scale 2.
  spo2_scale_2_thresholds: {extreme_low: 70, critical_low: 83, warning_low: 87}
  # For a child, each of these lines replaces the adult one. PEWS judges these
  # measures by age, so only values that are dangerous at every age are here.
  child_thresholds:
    heart_rate: {extreme_low: 30, critical_low: 40}
    respiratory_rate: {extreme_low: 4, critical_low: 6}
    systolic_bp: {extreme_low: 30, critical_low: 40}
    diastolic_bp: {}
    map: {}
  # In pregnancy and for four weeks after a birth, these are laid over the adult limits.
  maternity_thresholds:
    systolic_bp: {warning_high: 150, critical_high: 160}
    diastolic_bp: {warning_high: 100, critical_high: 110}

  trends:
    # A vital sign drifts when it moves this far from its best value in the
    # window, or from the previous set if that is no older than previous_set.
    drift_window: 4h
    previous_set: 12h
    heart_rate_rise: 30
    respiratory_rate_rise: 8
    spo2_fall: 5
    temperature_rise: 1.5 °C
    # Of the primary score, whichever that is.
    news2_rise: 3
    # In L/min and in percentage points, with air as 0 and 21. These are urgent.
    oxygen_flow_rise: 4
    fio2_rise: 20
    # A GCS fall of 3 is always critical; a smaller one warns from this size.
    gcs_fall_warning: 2
    gcs_fall_window: 24h
    # Within 24 h.
    haemoglobin_fall: 2 g/dL

alerts:
  # Alerts of this severity or worse page: warning, urgent or critical.
  page_from: urgent
  # Exceptions, by rule name. A site's or a ward's add to those that it inherits. Staff concern always pages.
  always_page: []
  never_page: []
  # How long complete, verified readings must stay better before an alert eases or resolves.
  recovery: 1h
  # A patient who stays critical is paged about again this often.
  reminder: 4h

sepsis_bundles:
  # The bundle that a positive screen opens: hour-1, sep-1, sepsis-six, or one of the hospital's own.
  protocol: hour-1
  # How long before a deadline the ward is reminded. The reminder is a warning;
  # add sepsis_bundle_due to alerts.always_page to have it paged too.
  remind_before: 15m
  # For this long after a bundle ends, a screen opens no other, and a complete one can still open again.
  quiet: 24h

# The hospital's own care bundles, by name, beside the built-in hour-1, sep-1, sepsis-six, aki and post-fall.
# Under a built-in name, give only the keys that change, as in "aki: {trigger: staff}". For example:
#   hyperkalaemia:
#     trigger: {reading: {potassium: 6.5 or more}, from_arrival: true}
#     elements:
#       - {name: ecg, label: 12-lead ECG, within: 15m}
#       - {name: repeat_potassium, within: 2h, done_by: {reading: potassium}}
bundles: {}

# The codes by which feed messages complete a bundle's elements. These lists add to the built-in
# sets. A code is written system|code, as in "antibiotic: [99PHARM|CTX1G, RXNORM|1665021]".
treatments:
  antibiotic: []
  # Isotonic fluids that are given as a bolus.
  crystalloid: []
  vasopressor: []
  # Orders, results or types of specimen.
  blood_culture: []
  # Routes.
  intravenous: []
  # Drugs and tests that count for nothing, even if a built-in set has them.
  never: []

rounds:
  # The time allowed until the next set of observations, by the level of the primary score.
  intervals:
    after_admission: 1h
    # The most after a set that is incomplete.
    unscored: 4h
    # NEWS2. Any urgent score also gets at most the time of medium.
    news2_zero: 12h
    low: 4h
    low_medium: 1h
    medium: 1h
    high: 30m
    pews_none: 4h
    pews_low: 1h
    pews_medium: 30m
    pews_high: 30m
    pews_emergency: 15m
    maternity_low: 4h
    maternity_low_medium: 30m
    maternity_medium: 15m
    maternity_high: 15m
  # Overdue observations are a warning at once, and page when they have been overdue this long.
  page_after: 15m
  # A ward's feed counts as dead when this many patients or more are on
  # monitors and all have been silent for feed_silence, or when that many are in
  # the ward, one is overdue, and nothing has arrived since before it fell due.
  feed_patients: 3
  feed_silence: 5m

paging:
  # Who is called, in order, and how long each step waits for an answer. The last step repeats.
  steps:
    - {roles: [nurse in charge], wait: 5m}
    - {roles: [registrar], wait: 5m}
    - {roles: [consultant, critical care outreach], wait: 10m}
  # Other steps for episodes of one severity, as in "critical: [{roles: [registrar], wait: 2m}]".
  # While the steps above are unchanged and critical has none here, a critical episode calls the nurse in
  # charge and the registrar together (5m), then the consultant and critical care outreach (10m).
  by_severity: {}
  # For a critical result after discharge, or for an unknown patient.
  stray_result_steps:
    - {roles: [duty doctor], wait: 15m}
    - {roles: [consultant], wait: 15m}
  # For faults in Vigil itself. A ward whose feed is silent is paged on its own steps.
  operator_steps:
    - {roles: [operator], wait: 15m}
  # The number that a page says to ring. Without one, it gives the fallback's.
  callback: ""
  # In shadow, pages are recorded and not sent. Staff concerns, and the operator's pages, are always sent.
  shadow: false
  # A short way to write wards.NAME.paging, as in "4B: {callback: ext 4410, shadow: true}".
  wards: {}
  # Whether a page gives the patient's name.
  name_patients: false
  # An answered episode pages again unless staff take a set of observations within this time.
  reassess_within: {urgent: 1h, critical: 30m}
  # The channels to try, in order, as in "[push+sms, voice]". A step's own channels come first, then the severity's, then the
  # person's, then these. Any others that reach the person follow, together. With no choice, a page goes on all at once.
  channels: []
  # As in "critical: [voice]".
  channels_by_severity: {}
  # How long a channel has to deliver a page before the next is tried as well.
  next_channel_after: 10s
  # Once someone has had this many pages on a channel in a minute, more that are no worse are held, and go as one message. 0s holds none.
  storm_after: 3
  storm_hold: 10s
  # How long a delivery is retried before it has failed, and the next step is called. A channel that has yet to answer gets 10 s more.
  give_up_after: 20s
  # A page that is this late is sent straight from Postgres.
  backstop_after: 8s
  # How long the link in a page can be used to answer it.
  link_lifetime: 2h
