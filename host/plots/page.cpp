#include "host/plots/page.h"

#include "host/plots/markup.h"
#include "host/plots/report_assets.h"

namespace botrys::plots {

void Page::chapter(std::string_view name, std::string_view heading) {
  links_ += fmt::format("<a href=\"#{}\">{}</a> ", name, escaped(heading));
  add("<h2 id=\"{}\">{}</h2>\n", name, escaped(heading));
}

void Page::paragraph(std::string_view text) { add("<p>{}</p>\n", escaped(text)); }
void Page::aside(std::string_view text) { add("<p class=\"aside\">{}</p>\n", escaped(text)); }

void Page::list(const std::vector<std::string>& items) {
  if (items.empty()) return;
  add("<ul>");
  for (const std::string& item : items) add("<li>{}</li>", escaped(item));
  add("</ul>\n");
}

void Page::table(const Rows& rows, bool has_header) {
  constexpr double kLongestCell = 300;  // In ems.
  add("<div class=\"scroll\"><table>\n");
  for (const std::vector<std::string>& row : rows) {
    add("<tr>");
    for (const std::string& cell : row)
      add("<{0}>{1}</{0}>", (has_header ? &row == rows.data() : &cell == row.data()) ? "th" : "td",
          escaped(fitted(cell, 1, kLongestCell)));
    add("</tr>\n");
  }
  add("</table></div>\n");
}

std::string Page::finish(std::string_view lead) const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
<p>{2}</p>
<nav>{3}</nav>
{4}<div id="hint" role="tooltip" hidden></div>
<script>{5}</script>
</body>
</html>
)",
                     escaped(title_), kReportStyle, escaped(lead), links_, body_, kReportScript);
}

}  // namespace botrys::plots
