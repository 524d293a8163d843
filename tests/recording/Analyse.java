import org.eclipse.tracecompass.analysis.os.linux.core.model.ProcessStatus;
import org.eclipse.tracecompass.internal.analysis.os.linux.core.inputoutput.InputOutputStateProvider;
import org.eclipse.tracecompass.internal.analysis.os.linux.core.kernel.KernelStateProvider;
import org.eclipse.tracecompass.lttng2.kernel.core.trace.LttngKernelTrace;
import org.eclipse.tracecompass.statesystem.core.ITmfStateSystemBuilder;
import org.eclipse.tracecompass.statesystem.core.StateSystemFactory;
import org.eclipse.tracecompass.statesystem.core.StateSystemUtils;
import org.eclipse.tracecompass.statesystem.core.backend.StateHistoryBackendFactory;
import org.eclipse.tracecompass.statesystem.core.interval.ITmfStateInterval;
import org.eclipse.tracecompass.tmf.core.event.ITmfEvent;
import org.eclipse.tracecompass.tmf.core.statesystem.AbstractTmfStateProvider;
import org.eclipse.tracecompass.tmf.core.trace.ITmfContext;
import org.eclipse.tracecompass.tmf.ctf.core.event.CtfTmfEvent;

/**
 * Runs one of Trace Compass's analyses, "kernel" or "disks", on a trace. For each attribute that
 * a further argument names, such as Threads/12 or Disks/*, prints every interval of it and of those
 * below it: the path, the start, the nanoseconds and the value.
 */
public class Analyse {
    static ITmfStateSystemBuilder analyse(String analysis, String path) throws Exception {
        LttngKernelTrace trace = new LttngKernelTrace();
        if (!trace.validate(null, path).isOK())
            throw new Exception(path + " is not taken for a kernel trace");
        trace.initTrace(null, path, CtfTmfEvent.class);

        AbstractTmfStateProvider provider = analysis.equals("kernel")
            ? new KernelStateProvider(trace, trace.getKernelEventLayout())
            : new InputOutputStateProvider(trace, trace.getKernelEventLayout());
        ITmfStateSystemBuilder states = StateSystemFactory.newStateSystem(
            StateHistoryBackendFactory.createInMemoryBackend(analysis, provider.getStartTime()));
        provider.assignTargetStateSystem(states);

        ITmfContext place = trace.seekEvent(0L);
        for (ITmfEvent event; (event = trace.getNext(place)) != null;)
            provider.processEvent(event);
        provider.dispose();
        if (provider.getFailureCause() != null)
            throw new Exception(provider.getFailureCause());
        return states;
    }

    static void print(ITmfStateSystemBuilder states, int attribute) throws Exception {
        String path = states.getFullAttributePath(attribute);

        for (ITmfStateInterval interval : StateSystemUtils.queryHistoryRange(
                 states, attribute, states.getStartTime(), states.getCurrentEndTime())) {
            Object value = path.matches("Threads/[^/]*")
                ? ProcessStatus.getStatusFromStateValue(interval.getStateValue())
                : interval.getValue();
            System.out.printf("%s\t%d\t%d\t%s%n", path, interval.getStartTime(),
                              interval.getEndTime() + 1 - interval.getStartTime(), value);
        }
        for (int below : states.getSubAttributes(attribute, false))
            print(states, below);
    }

    /** Trace Compass's threads would keep the program alive. */
    public static void main(String[] arguments) {
        try {
            ITmfStateSystemBuilder states = analyse(arguments[0], arguments[1]);
            for (int i = 2; i < arguments.length; i++)
                for (int attribute : states.getQuarks(arguments[i].split("/")))
                    print(states, attribute);
            System.exit(0);
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
    }
}
