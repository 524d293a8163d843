/* The table of system calls fits its limits, and calls join rightly whatever is lost. */
#include "sinks_support.h"

#include <errno.h>

#include "event/call.h"
#include "plan_sources.h"
#include "sources/why/findings.h"
#include "stages/calls.h"

#define THREADS 4
#define CALLS 20000

/* An entry's pieces overwrite the arguments that the call does not take. */
static void step_check(const struct capture_step *step, const struct kernel_plan *plan)
{
	assert_true(step->capture == CAPTURE_RESULT_PATH || step->argument < plan->arguments);
	assert_true(!step->length || step->length >= LENGTH_OWN || step->source < plan->arguments);
	assert_true(!step->if_bits || step->if_argument < plan->arguments);
}

static void plan_check(struct plan_source from, const struct syscall_schema_options *options)
{
	struct capture_plan plan;

	capture_plan_make(&(struct capture_plan_request){ from, options, CALL_VALUE_MAX }, NULL,
			  &plan);
	assert_false(plan.overflows);
	assert_true(MAX(plan.kernel.entry_steps, plan.kernel.exit_steps) < PLAN_STEPS_MAX);
	assert_true(MAX(plan.entry_slots, plan.exit_slots) < PLAN_SLOTS_MAX);
	for (int i = 0; i < plan.kernel.entry_steps + plan.kernel.exit_steps; i++) {
		assert_true(plan.steps[i].limit <= CALL_VALUE_MAX);
		step_check(&plan.steps[i], &plan.kernel);
	}
	for (int i = 0; i < plan.integer_count; i++) {
		assert_false(plan.integers[i].is_output);
		step_check(&plan.integers[i], &plan.kernel);
	}
}

static void plans_check(struct plan_source from)
{
	assert_in_range(from.index % SYSCALL_NUMBERS, 0, SYSCALL_NUMBERS - 2);
	assert_true(!from.variant || !from.variant->block_of || syscall_block_row(from.variant));
	for (int most = 0; most < 2; most++)
		plan_check(from, &(struct syscall_schema_options){ .paths = true,
								   .held = true,
								   .verbose = most,
								   .registers = most });
}

static void every_call_fits_the_kernel_side(void **state)
{
	(void)state;
	plan_sources_visit(plans_check);
}

/* Each call's argument and result are its serial number. */
struct tally {
	struct sink sink;
	uint32_t whole, only_entry, only_exit;
};

static struct sonde_error *tally_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct tally *tally = container_of(sink, struct tally, sink);
	struct value result = record_field(schema, record, schema_find_role(schema, ROLE_RESULT));
	int argument = schema_find(schema, "pid");

	if (argument < 0) {
		tally->only_exit++;
	} else if (result.state != VALUE_WHOLE) {
		tally->only_entry++;
	} else {
		assert_int_equal(result.bits, record_field(schema, record, argument).bits);
		tally->whole++;
	}
	return NULL;
}

static void tally_free(struct sink *sink)
{
	(void)sink;
}

static void half_deliver(struct sink *stage, const struct schema *schema, uint32_t tid,
			 uint32_t serial)
{
	event_start(schema)->tid = tid;
	builder_set_int(&builder, 0, serial);
	builder_set_int(&builder, schema_find(schema, CALL_TOKEN), serial);
	assert_null(sink_event(stage, schema, builder.record));
}

static void lost_records_never_pair_strangers(void **state)
{
	static const struct sink_ops ops = { .event = tally_event, .free = tally_free };
	struct tally seen = { .sink = { .ops = &ops } }, made = {};
	struct sink *stage = call_join_stage_new(false, &seen.sink);
	uint32_t open[THREADS] = {};
	bool entered[THREADS];
	AUTO_ARENA struct arena arena = {};
	struct syscall call;
	uint64_t seed = 3;

	(void)state;
	assert_true(syscall_by_name(ABI_NATIVE, "getpgid", &call));

	struct capture_plan capture_plan;

	capture_plan_make(
		&(struct capture_plan_request){ { call.index, .row = call.row },
						.options = &(struct syscall_schema_options){} },
		&arena, &capture_plan);

	struct syscall_schemas schemas = capture_plan.schemas;

	/* Thread 0 stands for those outside the tracer's namespace. */
	for (uint32_t serial = 1; serial <= CALLS; serial++) {
		uint32_t tid = random_next(&seed) % THREADS;
		bool exited = random_next(&seed) % 4;

		if (open[tid] && exited)
			half_deliver(stage, schemas.exit, tid, open[tid]);
		if (open[tid]) {
			made.whole += entered[tid] && exited;
			made.only_entry += entered[tid] && !exited;
			made.only_exit += !entered[tid] && exited;
		}
		open[tid] = serial;
		entered[tid] = random_next(&seed) % 4;
		if (entered[tid])
			half_deliver(stage, schemas.entry, tid, serial);
	}
	for (uint32_t tid = 0; tid < THREADS; tid++)
		made.only_entry += entered[tid];
	assert_null(sink_finish(stage, &(struct totals){}));
	sink_free(stage);
	assert_int_equal(seen.whole, made.whole);
	assert_int_equal(seen.only_entry, made.only_entry);
	assert_int_equal(seen.only_exit, made.only_exit);
}

static struct sonde_error *time_note(struct sink *sink, const struct schema *schema,
				     const struct record *record)
{
	(void)sink;
	(void)schema;
	check_expected(record->time);
	return NULL;
}

static void an_exit_that_is_stamped_late_leaves_the_start(void **state)
{
	static const struct sink_ops ops = { .event = time_note, .free = tally_free };
	struct sink end = { .ops = &ops }, *stage = call_join_stage_new(false, &end);
	AUTO_ARENA struct arena arena = {};
	struct capture_plan plan;
	struct syscall call;

	(void)state;
	assert_true(syscall_by_name(ABI_NATIVE, "getpgid", &call));
	capture_plan_make(
		&(struct capture_plan_request){
			{ call.index, .row = call.row },
			.options = &(struct syscall_schema_options){ .held = true } },
		&arena, &plan);
	event_start(plan.schemas.entry)->time = 1000;
	assert_null(sink_event(stage, plan.schemas.entry, builder.record));
	event_start(plan.schemas.exit)->time = 9000;
	builder_set_int(&builder, schema_find_duration(plan.schemas.exit), 50);
	expect_value(time_note, record->time, 1000);
	assert_null(sink_event(stage, plan.schemas.exit, builder.record));
	sink_free(stage);
}

/* Logs run ahead of their calls, and some of each are lost. A depth stands for which it is. */
static void a_failure_gets_its_own_explanation_or_none(void **state)
{
	CLEANUP(findings_free) struct findings findings = {};
	static bool is_logged[CALLS];
	uint64_t seed = 7;

	(void)state;
	for (uint64_t logs = 0, calls = 0; calls < CALLS;) {
		if (logs == calls || (logs < CALLS && random_next(&seed) % 2)) {
			struct failure log = { logs % THREADS, ENOENT, 10 * logs, 10 * logs + 4 };

			is_logged[logs] = random_next(&seed) % 4;
			if (is_logged[logs])
				findings_add(&findings, log)->depth = logs;
			logs++;
			continue;
		}
		if (random_next(&seed) % 4) {
			struct failure call = { calls % THREADS, ENOENT, 10 * calls + 1,
						10 * calls + 5 };
			const struct explanation *found = findings_take(&findings, call);

			assert_int_equal(found != NULL, is_logged[calls]);
			assert_true(!found || found->depth == calls);
		}
		calls++;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_call_fits_the_kernel_side),
		cmocka_unit_test(lost_records_never_pair_strangers),
		cmocka_unit_test(an_exit_that_is_stamped_late_leaves_the_start),
		cmocka_unit_test(a_failure_gets_its_own_explanation_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
