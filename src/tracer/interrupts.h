/* Lets programs tell an interrupt from the task that it lands on; see bpf/interrupt.h. */
#pragma once

struct tracer;

/* To be called before a probe that can fire in an interrupt is attached. It warns if it fails. */
void interrupts_locate(struct tracer *tracer);
