// A report as rows and sentences, which the terminal and the HTML page share.

#ifndef QCONV_CLIENT_LOAD_TABLE_H_
#define QCONV_CLIENT_LOAD_TABLE_H_

#include <string>
#include <vector>

#include "client/load/tally.h"

namespace qconv::load {

using Row = std::vector<std::string>;

// At least three significant digits, and no exponent.
std::string Figure(double value);

// Such as "concurrency 4" or "250/s".
std::string LoadName(const Step& step);

// What was run against what.
std::string Title(const Report& report);

// The headings, and then a row for each step.
std::vector<Row> Rows(const Report& report);

// Errors by code, the outcomes of verification and of the search, and when and
// on what it ran.
std::vector<std::string> Notes(const Report& report);

std::vector<std::string> Warnings(const Report& report);

// The title, the rows and the notes.
std::string FormatTable(const Report& report);

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_TABLE_H_
