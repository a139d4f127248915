/* A host program that is whatever the test has set, so that tests can write theirs in place. */
#include "om2/program_abi.h"

extern const om2_program* om2_test_program;

const om2_program* om2_program_entry(void) { return om2_test_program; }
