package files_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
)

// readStay gives the one patient's readings as lines, each with its time of day and its source.
func readStay(t *testing.T, profile string, tables ...string) (*files.Patient, string) {
	var paths []string
	for _, table := range tables {
		paths = append(paths, write(t, table))
	}
	collection := readPaths(t, profile, paths...)
	require.Empty(t, collection.Rejections, said(collection.Rejections))
	require.Len(t, collection.Patients, 1)
	var lines string
	for r := range collection.Patients[0].Readings() {
		lines += "\n" + strings.Join([]string{r.At.Format("15:04"), string(r.Measure), string(r.Comparator) + r.Value.String() + string(r.Flag), string(r.Source)}, " ")
	}
	return collection.Patients[0], lines
}

func TestTheTablesOfCLIFAreReadInOneCommand(t *testing.T) {
	at := strings.NewReplacer("@", "2026-05-01 ", "#", ":00+00:00").Replace
	patient, lines := readStay(t, "clif", at(`hospitalization_id,recorded_dttm,vital_name,vital_category,vital_value,meas_site_name
H1,@08:00#,Temp F,temp_c,38.4,Oral
H1,@08:00#,Temp F,temp_c,31,Skin
H1,@08:00#,Height,height_cm,170,
`), at(`hospitalization_id,lab_order_dttm,lab_collect_dttm,lab_result_dttm,lab_category,lab_value,lab_value_numeric,reference_unit,lab_specimen_category
H1,@07:00#,@09:00#,@12:00#,lactate,>15,15,mmol/L,blood/plasma/serum
H1,@07:00#,@09:00#,@12:00#,ph_arterial,___,7.21,(no units),plasma_blood
H1,@07:00#,@09:00#,@12:00#,ph_venous,7.1,7.1,(no units),
H1,@07:00#,@09:00#,@12:00#,creatinine,25,25,mg/dL,urine
H1,@07:00#,@09:00#,@12:00#,platelet_count,88,88,10^3/µL,
`), at(`hospitalization_id,recorded_dttm,device_category,mode_category,fio2_set,lpm_set,resp_rate_set,flow_rate_set
H1,@10:00#,IMV,SIMV,0.6,,30,60
H1,@10:30#,High Flow NC,,,40,,
`), at(`hospitalization_id,recorded_dttm,assessment_category,numerical_value,categorical_value,text_value
H1,@11:00#,gcs_verbal,0.0,,
H1,@11:00#,AVPU,,Voice,
H1,@11:00#,RASS,-2,,
`), at(`patient_id,hospitalization_id,admission_dttm,age_at_admission
P1,H1,@06:00#,7
P2,H2,@06:00#,50
`))
	assert.Equal(t, `
08:00 temperature 38.4 manual
09:00 lactate >15 lab
09:00 ph 7.21 lab
09:00 platelets 88 lab
10:00 on_oxygen true manual
10:00 respiratory_support true manual
10:00 fio2 60 manual
10:30 oxygen_device high_flow manual
10:30 respiratory_support false manual
10:30 oxygen_flow 40 manual
11:00 gcs_verbal NT manual
11:00 acvpu V manual`, lines)
	assert.Equal(t, "2018-11-01", patient.BirthDate.Format(time.DateOnly))
}

func TestTheTablesOfEICUAreReadInOneCommand(t *testing.T) {
	patient, lines := readStay(t, "eicu", `vitalperiodicid,patientunitstayid,observationoffset,temperature,sao2,heartrate,cvp,pasystolic
1,900,5,,91,,12,40
`, `vitalaperiodicid,patientunitstayid,observationoffset,noninvasivesystolic,noninvasivediastolic,noninvasivemean,paop
1,900,10,88,,,14
`, `nursingchartid,patientunitstayid,nursingchartoffset,nursingchartentryoffset,nursingchartcelltypecat,nursingchartcelltypevallabel,nursingchartcelltypevalname,nursingchartvalue
1,900,20,90,Scores,Glasgow coma score,Eyes,3
2,900,20,90,Other Vital Signs and Infusions,MAP (mmHg),Value,61
3,900,20,90,Other Vital Signs and Infusions,Pain Assessment,Value,4
4,900,21,90,Vital Signs,O2 L/%,O2 L/%,4
5,900,22,90,Vital Signs,O2 L/%,O2 L/%,40
`, `labid,patientunitstayid,labresultoffset,labtypeid,labname,labresult,labresulttext,labmeasurenamesystem,labresultrevisedoffset
1,900,-60,1,potassium,4.4000,4.4,mmol/L,30
2,900,-60,1,potassium,7.4000,7.4,mmol/L,-20
3,900,-60,7,Respiratory Rate,30,30,/min,-20
4,900,-60,4,urinary creatinine,25,25,mg/dL,-20
5,900,-60,3,platelets x 1000,,<5,K/mcL,-20
`, `intakeoutputid,patientunitstayid,intakeoutputoffset,outputtotal,intakeoutputentryoffset,celllabel,cellvaluenumeric
1,900,60,500,70,Urine Output-Foley,120.0000
2,900,60,500,70,Urine Count,1.0000
`, `patientunitstayid,age,hospitaladmitoffset,admissionweight,dischargeweight,unitdischargestatus
900,> 89,-600,61.5,58,Alive
`)
	assert.Equal(t, `
23:00 potassium 4.4 lab
23:00 platelets <5 lab
00:00 weight 61.5 manual
00:05 spo2 91 monitor
00:10 systolic_bp 88 monitor
00:20 gcs_eye 3 manual
00:20 map 61 manual
00:21 oxygen_flow 4 manual
00:22 on_oxygen true manual
01:00 urine_output 120 manual`, lines)
	assert.Equal(t, 1924, patient.BirthDate.Year())

	other := readPaths(t, "eicu", write(t, "patientunitstayid,drugname\n900,x\n"))
	assert.Contains(t, said(other.Rejections), `none of the profile's tables. It has "patientunitstayid", "drugname"`)
}
