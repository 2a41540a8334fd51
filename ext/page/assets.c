#include "ext/page/assets.h"

const char flame_graph_js[] = {
#include "ext/page/flame_graph.js.bytes"
};

const char flame_graph_css[] = {
#include "ext/page/flame_graph.css.bytes"
};

const char page_js[] = {
#include "ext/page/page.js.bytes"
};

const char page_css[] = {
#include "ext/page/page.css.bytes"
};
