/* Prints what a check of `doctor` found, and counts the failures. */
#include "client/ctl/doctor/report.h"

#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void doctor_report(struct doctor *doctor, enum verdict verdict, const char *subject,
                   const char *format, ...)
{
    static const char *const words[] = {
        [VERDICT_OK] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAIL] = "FAIL"};
    char text[2 * ERROR_TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    printf("%-5s %-10s %s\n", words[verdict], subject, text);
    fflush(stdout);
    doctor->failures += verdict == VERDICT_FAIL;
}
