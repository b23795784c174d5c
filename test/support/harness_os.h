// The interface between harness.c and its Unix and Windows implementations, which also define the
// descriptor functions of harness.h.
#ifndef TEST_SUPPORT_HARNESS_OS_H
#define TEST_SUPPORT_HARNESS_OS_H

#include "support/harness.h"

enum { TIMEOUT_SECONDS = 20 };

// Called once, before the first test.
void init_test_process(void);

void remove_tree(const char* path);

#endif
