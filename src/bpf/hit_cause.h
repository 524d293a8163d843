/* Who can cause a hit of a probe, which decides whether it counts while the tracer itself runs. */
#pragma once

enum hit_cause {
	CAUSE_TASK, /* only the running task */
	CAUSE_ANY,  /* that, or an interrupt */
	/* The same, where the probe itself may be a trap that counts as an NMI. */
	CAUSE_ANY_OR_TRAP,
	CAUSE_SWITCH, /* a context switch, which concerns the next task as much */
};
