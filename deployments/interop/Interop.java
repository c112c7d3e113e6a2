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
import ca.uhn.hl7v2.llp.MinLowerLayerProtocol;
import ca.uhn.hl7v2.model.Message;
import ca.uhn.hl7v2.model.v251.message.ORU_R01;
import ca.uhn.hl7v2.protocol.ReceivingApplication;
import ca.uhn.hl7v2.util.StandardSocketFactory;
import ca.uhn.hl7v2.util.Terser;
import ca.uhn.hl7v2.util.idgenerator.InMemoryIDGenerator;
import ca.uhn.hl7v2.validation.impl.ValidationContextFactory;
import java.io.IOException;
import java.net.*;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.hl7.fhir.common.hapi.validation.support.*;
import org.hl7.fhir.common.hapi.validation.validator.FhirInstanceValidator;
import org.hl7.fhir.r4.model.*;

/**
 * Checks a running Vigil with HAPI. Arguments: API URL, token, MLLP host:port, a folder of resources that Vigil wrote,
 * and the port, certificate and key of the record system that Vigil sends to.
 */
public class Interop {
    static final FhirContext R4 = FhirContext.forR4();
    static int faults;

    public static void main(String[] args) throws Exception {
        receiveHl7(Integer.parseInt(args[4]), serverTls(Path.of(args[5]), Path.of(args[6])));
        sendHl7(args[2].split(":"));
        useFhir(args[0], args[1]);
        validate(Path.of(args[3]));
        System.exit(faults == 0 ? 0 : 1);
    }

    static void check(boolean holds, String claim) {
        System.out.println((holds ? "ok    " : "FAULT ") + claim);
        faults += holds ? 0 : 1;
    }

    /** Plays the record system, until the last of the messages that Vigil has been keeping for it: the removal of a score. */
    static void receiveHl7(int port, SSLContext tls) throws Exception {
        var hapi = new DefaultHapiContext();
        hapi.setValidationContext(ValidationContextFactory.defaultValidation());
        hapi.setLowerLayerProtocol(new MinLowerLayerProtocol(true)); // it decodes as MSH-18 says
        hapi.getParserConfiguration().setIdGenerator(new InMemoryIDGenerator());
        hapi.setSocketFactory(onLoopback(tls));
        var received = new LinkedBlockingQueue<ORU_R01>();
        var server = hapi.newServer(port, false);
        server.registerApplication("ORU", "R01", new ReceivingApplication<ORU_R01>() {
            public boolean canProcess(ORU_R01 message) {
                return true;
            }

            public Message processMessage(ORU_R01 message, Map<String, Object> metadata) throws ca.uhn.hl7v2.HL7Exception {
                received.add(message);
                try {
                    return message.generateACK();
                } catch (IOException cause) {
                    throw new ca.uhn.hl7v2.HL7Exception(cause);
                }
            }
        });
        server.startAndWait();

        var seen = new TreeSet<String>();
        var names = new TreeSet<String>();
        while (!seen.contains("score W")) {
            ORU_R01 message = received.poll(60, TimeUnit.SECONDS);
            if (message == null) {
                break;
            }
            var order = message.getPATIENT_RESULT().getORDER_OBSERVATION();
            String code = order.getOBR().getUniversalServiceIdentifier().getIdentifier().getValue();
            String status = order.getOBSERVATION().getOBX().getObservationResultStatus().getValue();
            seen.add((code.equals("alert") ? "alert " : "score ") + status);
            names.add(message.getPATIENT_RESULT().getPATIENT().getPID().getPatientName(0).getFamilyName().getSurname().getValue());
        }
        server.stopAndWait();
        var wanted = Set.of("score P", "score F", "score C", "score W", "alert F", "alert C");
        check(seen.containsAll(wanted), "HAPI's server accepts scores, alerts and corrections over TLS " + seen);
        check(names.equals(Set.of("T\u00ebstperson&Co")), "the patient's name arrives as it was written " + names);
    }

    static SSLContext serverTls(Path certificate, Path key) throws Exception {
        byte[] encodedKey = Base64.getMimeDecoder().decode(Files.readString(key).replaceAll("-----[A-Z ]+-----", ""));
        Certificate[] chain = {CertificateFactory.getInstance("X.509").generateCertificate(Files.newInputStream(certificate))};
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry("server", KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(encodedKey)), new char[0], chain);
        var keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, new char[0]);
        var tls = SSLContext.getInstance("TLS");
        tls.init(keys.getKeyManagers(), null, null);
        return tls;
    }

    /** HAPI would listen on every interface. */
    static StandardSocketFactory onLoopback(SSLContext tls) {
        return new StandardSocketFactory() {
            public ServerSocket createServerSocket() throws IOException {
                return new ServerSocket() {
                    public void bind(SocketAddress address, int backlog) throws IOException {
                        super.bind(new InetSocketAddress("127.0.0.1", ((InetSocketAddress) address).getPort()), backlog);
                    }

                    public Socket accept() throws IOException {
                        return tls.getSocketFactory().createSocket(super.accept(), null, true);
                    }
                };
            }
        };
    }

    static void sendHl7(String[] address) throws Exception {
        String now = ZonedDateTime.now().minusMinutes(2).format(DateTimeFormatter.ofPattern("yyyyMMddHHmmssZ"));
        String patient = "PID|1||HAPI-V2^^^HOSP^MR||Testperson^Synthetic||19580314\rPV1|1|I|4B^^3\r";
        String pulse = patient + "OBR|1||F1|8716-3^Vital signs^LN|||" + now + "\rOBX|1|NM|8867-4^Heart rate^LN||72|/min^^UCUM|||||F";
        String[][] exchanges = {
            {"ADT^A01^ADT_A01", "", "EVN||" + now + "\r" + patient, "AA"},
            {"ORU^R01^ORU_R01", "", pulse, "AA"},
            {"ORU^R01^ORU_R01", "|||AL|NE", pulse.replace("72", "74").replace("F1", "F2"), "CA"},
            {"ORM^O01^ORM_O01", "", patient + "ORC|NW", "AA"},
            {"SIU^S12^SIU_S12", "", patient, "AR"},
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
