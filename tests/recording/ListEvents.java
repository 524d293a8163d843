import org.eclipse.tracecompass.ctf.core.event.IEventDefinition;
import org.eclipse.tracecompass.ctf.core.trace.CTFTrace;
import org.eclipse.tracecompass.ctf.core.trace.CTFTraceReader;

/** Prints the time and name of each event that Trace Compass's reader finds in a CTF trace. */
public class ListEvents {
    public static void main(String[] arguments) throws Exception {
        try (CTFTraceReader reader = new CTFTraceReader(new CTFTrace(arguments[0]))) {
            for (; reader.hasMoreEvents(); reader.advance()) {
                IEventDefinition event = reader.getCurrentEventDef();
                System.out.println(event.getTimestamp() + " " + event.getDeclaration().getName());
            }
        }
    }
}
