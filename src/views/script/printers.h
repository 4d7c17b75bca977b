/* The printers of the fields, by the file that has them. */
#pragma once

#include "views/script/fields.h"

/* heading_fields.c */
field_printer print_comm, print_ids, print_cpu, print_misc, print_time_of_day, print_time,
    print_period, print_event;

/* data_fields.c */
field_printer print_address, print_data_source, print_weight, print_instruction_latency,
    print_retire_latency, print_cgroup, print_interrupt_registers, print_user_registers,
    print_bpf_output, print_physical_address, print_data_page_size, print_code_page_size;

/* Takes note of a PERF_RECORD_CGROUP. */
MUST_CHECK int remember_cgroup(struct script_past *past, const struct record *record);

/* flow_fields.c */
field_printer print_flags, print_call_indent, print_branch_target, print_ipc;

/* The function that a branch enters or leaves. `address` is 0 if it does neither. */
MUST_CHECK int branch_function(const struct line *line, const struct symbol **symbol,
                               uint64_t *address);

/* The depth of calls, by which a return is level with its call. */
uint64_t branch_level(const struct sample *sample);

/* Prints a RECORD_AUXTRACE_ERROR. */
void print_trace_error(const struct record *record, struct text *output);

/* synthetic_fields.c */
field_printer print_synthetic;

/* branch_stack_fields.c */
field_printer print_branch_stack;

/* instruction_fields.c */
field_printer print_instruction, print_listing;
