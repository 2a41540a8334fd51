// The scripts and style sheets of this folder, which the build embeds.
#pragma once

extern const char flame_graph_js[], flame_graph_css[], page_js[], page_css[];
