import ca.uhn.fhir.context.FhirContext;
import ca.uhn.fhir.context.support.DefaultProfileValidationSupport;
import ca.uhn.fhir.parser.StrictErrorHandler;
import ca.uhn.fhir.rest.api.EncodingEnum;
import ca.uhn.fhir.rest.client.api.IGenericClient;
import ca.uhn.fhir.rest.client.interceptor.BearerTokenAuthInterceptor;
import ca.uhn.fhir.validation.FhirValidator;
import ca.uhn.fhir.validation.ResultSeverityEnum;
import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.app.Connection;
import ca.uhn.hl7v2.util.Terser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.*;
import org.hl7.fhir.common.hapi.validation.support.*;
import org.hl7.fhir.common.hapi.validation.validator.FhirInstanceValidator;
import org.hl7.fhir.r4.model.*;

/** Checks a running Vigil with HAPI. Arguments: API URL, token, MLLP host:port, and a folder of resources that Vigil wrote. */
public class Interop {
    static final FhirContext R4 = FhirContext.forR4();
    static int faults;

    public static void main(String[] args) throws Exception {
        sendHl7(args[2].split(":"));
        useFhir(args[0], args[1]);
        validate(Path.of(args[3]));
        System.exit(faults == 0 ? 0 : 1);
    }

    static void check(boolean holds, String claim) {
        System.out.println((holds ? "ok    " : "FAULT ") + claim);
        faults += holds ? 0 : 1;
    }

    static void sendHl7(String[] address) throws Exception {
        String now = ZonedDateTime.now().minusMinutes(2).format(DateTimeFormatter.ofPattern("yyyyMMddHHmmssZ"));
        String patient = "PID|1||HAPI-V2^^^HOSP^MR||Testperson^Synthetic||19580314\rPV1|1|I|4B^^3\r";
        String pulse = patient + "OBR|1||F1|8716-3^Vital signs^LN|||" + now + "\rOBX|1|NM|8867-4^Heart rate^LN||72|/min^^UCUM|||||F";
        String[][] exchanges = {
            {"ADT^A01^ADT_A01", "", "EVN||" + now + "\r" + patient, "AA"},
            {"ORU^R01^ORU_R01", "", pulse, "AA"},
            {"ORU^R01^ORU_R01", "|||AL|NE", pulse.replace("72", "74").replace("F1", "F2"), "CA"},
            {"ORM^O01^ORM_O01", "", patient + "ORC|NW", "AR"},
            {"ADT^A03^ADT_A03", "", "EVN||" + now + "\r" + patient, "AA"},
        };
        var hapi = new DefaultHapiContext();
        Connection connection = hapi.newClient(address[0], Integer.parseInt(address[1]), false);
        int id = 0;
        for (String[] exchange : exchanges) {
            String text = "MSH|^~\\&|HAPI|MAIN|VIGIL||" + now + "||" + exchange[0] + "|" + ++id + "|P|2.5.1" + exchange[1] + "\r" + exchange[2];
            // HAPI validates the reply, and matches it to the message by its control id.
            var reply = new Terser(connection.getInitiator().sendAndReceive(hapi.getPipeParser().parse(text)));
            check(exchange[3].equals(reply.get("/MSA-1")), exchange[0] + " is answered " + exchange[3] + " (" + reply.get("/MSA-1") + ")");
        }
        connection.close();
    }

    static void useFhir(String api, String token) {
        R4.setParserErrorHandler(new StrictErrorHandler());
        IGenericClient client = R4.newRestfulGenericClient(api + "/fhir");
        client.setEncoding(EncodingEnum.JSON);
        client.registerInterceptor(new BearerTokenAuthInterceptor(token));

        var patient = new Patient();
        patient.addIdentifier().setSystem("urn:test:mrn").setValue("HAPI-R4");
        patient.addName().setFamily("Testperson").addGiven("Synthetic");
        var created = client.create().resource(patient).execute().getId().toUnqualifiedVersionless();
        var again = client.create().resource(patient).conditional().where(Patient.IDENTIFIER.exactly().systemAndCode("urn:test:mrn", "HAPI-R4")).execute();
        check(created.getIdPart().equals(again.getId().getIdPart()), "a conditional create finds the patient");

        var stay = new Encounter().setStatus(Encounter.EncounterStatus.INPROGRESS).setSubject(new Reference(created));
        stay.setPeriod(new Period().setStart(new Date(System.currentTimeMillis() - 3_600_000)));
        stay.addLocation().setLocation(new Reference().setDisplay("4B"));
        client.create().resource(stay).execute();
        for (int minute = 1; minute <= 7; minute++) {
            var pulse = new Observation().setStatus(Observation.ObservationStatus.FINAL).setSubject(new Reference(created));
            pulse.getCode().addCoding().setSystem("http://loinc.org").setCode("8867-4");
            pulse.setEffective(new DateTimeType(new Date(System.currentTimeMillis() - minute * 60_000L)));
            pulse.setValue(new Quantity(70 + minute).setSystem("http://unitsofmeasure.org").setCode("/min"));
            client.create().resource(pulse).execute();
        }
        var values = new TreeSet<Integer>();
        int pages = 0;
        Bundle page = client.search().forResource(Observation.class).where(Observation.PATIENT.hasId(created))
            .and(Observation.CODE.exactly().systemAndCode("http://loinc.org", "8867-4")).count(3).returnBundle(Bundle.class).execute();
        for (; page != null; page = page.getLink("next") == null ? null : client.loadPage().next(page).execute()) {
            pages++;
            page.getEntry().forEach(entry -> values.add(((Observation) entry.getResource()).getValueQuantity().getValue().intValue()));
        }
        check(pages == 3 && values.equals(Set.of(71, 72, 73, 74, 75, 76, 77)), "seven readings come back in three pages (" + values + " in " + pages + ")");
    }

    static void validate(Path folder) throws Exception {
        var module = new FhirInstanceValidator(new ValidationSupportChain(new DefaultProfileValidationSupport(R4), new CommonCodeSystemsTerminologyService(R4),
            new InMemoryTerminologyServerValidationSupport(R4), new SnapshotGeneratingValidationSupport(R4)));
        FhirValidator validator = R4.newValidator().registerValidatorModule(module);
        check(!validator.validateWithResult("{\"resourceType\": \"Flag\"}").isSuccessful(), "the validator refuses a Flag with nothing in it");
        for (Path file : Files.list(folder).sorted().toList()) {
            var errors = validator.validateWithResult(Files.readString(file)).getMessages().stream()
                .filter(message -> message.getSeverity().ordinal() >= ResultSeverityEnum.ERROR.ordinal()).toList();
            check(errors.isEmpty(), file.getFileName() + " is valid");
            errors.forEach(error -> System.out.println("        " + error.getLocationString() + ": " + error.getMessage()));
        }
    }
}
