/* Prints a run's results for the driver, as lines of "name value". Times are in seconds. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

void report_number(const char* name, double value);

void report_string(const char* name, const char* value);

/** Prints a "mapped" line with the path of each executable file mapping of this process. The driver
 * uses them to verify which library ran. */
void report_mapped_files(void);

#endif
