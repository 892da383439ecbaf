"""PDF, Word and HTML. In samples/, LibreOffice exported the agreement and Chromium the CV."""

import io
import socket
import zipfile
from pathlib import Path

import pytest

from enfold.corpus.documents import reader
from enfold.corpus.documents.converted import Unreadable
from enfold.corpus.documents.pdf import read_pdf
from enfold.corpus.documents.reader import Reader
from enfold.corpus.documents.web import read_html
from enfold.corpus.documents.word import read_word
from enfold.engine.kinds.documents.splitting import outline, units_of
from support import CORPORA

SAMPLES = Path(__file__).with_name("samples")
CLAUSES = [
    "The Receiving Party shall keep all confidential information in strict confidence and shall "
    "not disclose it to any third party without the prior written consent of the Disclosing Party.",
    "Our office offers flexible working hours, and efficient workflows for financial staff who "
    "handle international responsibilities across several departments.",
    "Notwithstanding the foregoing, representatives of the counterparty may communicate "
    "administrative documentation to well-known governmental organisations, including long-term "
    "advisers.",
    "This agreement remains in force for five years from the effective date, unless it is "
    "terminated earlier by either party with thirty days of notice.",
]
PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def sentences(text):
    return [" ".join(unit.read.split()) for unit in units_of(text, "sentences", bool)]


def blocks(text):
    visible, found = outline(text)
    return [(one.role, " ".join(visible[one.start : one.end].split())) for one in found]


def pdf(*pages):
    """A page is its operators, or its lines as (x, y, text)."""
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        if not isinstance(page, str):
            page = " ".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in page)
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(objects) + 2} 0 R"
            "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
            f"<</Length {len(page)}>>stream\n{page}\nendstream",
        ]
    body = "".join(f"{at} 0 obj\n{one}\nendobj\n" for at, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def docx(old, new, part="word/document.xml"):
    """The sample, with a change."""
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(SAMPLES / "agreement.docx") as sample,
        zipfile.ZipFile(packed, "w") as copy,
    ):
        for name in sample.namelist():
            content = sample.read(name)
            changed = content.replace(old, new, 1) if name == part else content
            copy.writestr(name, changed, zipfile.ZIP_DEFLATED, 1)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "read"), [("agreement.pdf", read_pdf), ("agreement.docx", read_word)]
)
def test_an_export_from_libreoffice_reads_in_order(name, read):
    text, title, *_ = read((SAMPLES / name).read_bytes())
    found = sentences(text)
    assert title == "Service agreement" and "zebra" not in text and "Page" not in text
    assert found[:2] == ["Service agreement", "The client pays within thirty days.¹"]
    in_columns = [clause for at in range(4) for clause in CLAUSES[at:] + CLAUSES[:at]]
    assert [one for one in found if one in CLAUSES] == in_columns
    for aside in ("Boxed note: dogs are welcome.", "Acme Ltd, strictly private"):
        assert found.count(aside) == 1
    assert "Late payment bears interest." in text.partition("\f")[0]
    assert text.count("\f") == 3 * name.endswith("pdf")
    assert {
        ("heading", "Duties"),
        ("item", "Keep the books"),
        ("row", "Payroll for all the staff in both of our northern offices 900 euros"),
    } < set(blocks(text))


def test_a_page_and_its_print_from_chromium_read_alike():
    printed = blocks(read_pdf((SAMPLES / "cv.pdf").read_bytes()).text.replace("e | 2", "e 2"))
    assert printed == blocks(read_html((SAMPLES / "cv.html").read_bytes()).text)
    assert printed[2:5] == [
        ("heading", "Skills"),
        ("item", "Python"),
        ("item", "PostgreSQL and efficient workflows"),
    ]
    assert ("row", "MSc Computer Science Aarhus University 2015") in printed


def test_columns_that_are_written_across_the_page_are_read_downwards():
    left = ["The seller gives a long-", "term promise of a con-", "fidential kind to the buyer."]
    right = [
        "The buyer then pays the",
        "whole of the price before",
        "the end of the \\256rst year.",
    ]
    rows = zip((700, 688, 676), left, right, strict=True)
    page = [cell for y, one, other in rows for cell in ((50, y, one), (300, y, other))]
    assert sentences(read_pdf(pdf(page)).text) == [
        "The seller gives a long-term promise of a confidential kind to the buyer.",
        "The buyer then pays the whole of the price before the end of the first year.",
    ]


def test_a_pdf_keeps_its_pages_and_its_text_stays_text():
    first = [(50, 700, "Use <b>2 * 3 * 4</b> or <!-- five --> for the whole of the agree-")]
    text, _, [warning], _ = read_pdf(
        pdf(
            [*first, (300, 30, "1")],
            [(50, 700, "ment."), (300, 30, "2")],
            PICTURE,
            "",
            [(9, 9, "End.")],
        )
    )
    assert sentences(text) == [
        "Use <b>2 * 3 * 4</b> or <!-- five --> for the whole of the agreement.",
        "End.",
    ]
    assert text.count("\f") == 5 and text[: text.index("End.")].count("\f") == 4
    assert "on page 3" in warning


def test_a_form_gives_what_was_typed_into_it():
    shown = "BT /F 10 Tf 2 4 Td (Ada Jensen) Tj ET"
    field = (
        "8 0 obj<</Subtype/Widget/FT/Tx/T(n)/F 4/Rect[90 696 200 712]/AP<</N 9 0 R>>>>endobj\n"
        "9 0 obj<</Subtype/Form/BBox[0 0 110 16]/Resources<</Font<</F<</Type/Font/Subtype/Type1"
        f"/BaseFont/Helvetica>>>>>>/Length {len(shown)}>>stream\n{shown}\nendstream endobj\ntrailer"
    )
    form = pdf([(50, 700, "Name:")]).replace(b"trailer", field.encode())
    form = form.replace(b"/Catalog", b"/Catalog/AcroForm<</Fields[8 0 R]>>")
    form = form.replace(b"/MediaBox", b"/Annots[8 0 R]/MediaBox")
    assert "Ada Jensen" in read_pdf(form).text


def test_the_text_of_html_stays_text():
    page = "<p>1 * 2 * 3, &lt;b&gt;a&lt;/b&gt; &amp;lt; [a](b) `c` ~~d~~ &lt;!-- e --&gt;"
    [(_, read)] = blocks(read_html(page).text)
    assert read == "1 * 2 * 3, <b>a</b> &lt; [a](b) `c` ~~d~~ <!-- e -->"


def test_word_gives_the_values_of_fields_and_no_hidden_text():
    added = (
        b'<w:body><w:p><w:fldSimple w:instr="MERGEFIELD name"><w:r><w:t>Dear Ada</w:t></w:r>'
        b"</w:fldSimple><w:r><w:rPr><w:vanish/></w:rPr><w:t>zebra</w:t></w:r></w:p>"
    )
    assert sentences(read_word(docx(b"<w:body>", added)).text)[0] == "Dear Ada"


def test_a_table_that_lays_out_a_page_is_no_table():
    page = "<table><tr><td><h2>Skills</h2><ul><li>Py&shy;thon</ul><td><p>Pay 90<sup>1</sup></table>"
    assert blocks(read_html(page).text) == [
        ("heading", "Skills"),
        ("item", "Python"),
        ("paragraph", "Pay 90¹"),
    ]


@pytest.fixture(scope="module")
def files():
    with Reader("utf-8") as opened:
        yield opened


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (pdf(PICTURE), ".pdf", "may be a scan; run it through OCR"),
        (pdf(f"{PICTURE} BT /F 9 Tf (Scanned with a phone) Tj ET"), ".pdf", "may be a scan"),
        (b"\xd0\xcf\x11\xe0", ".docx", "old format of Word's; save it as .docx"),
        (b"\xd0\xcf\x11" + "EncryptedPackage".encode("utf-16-le"), ".docx", "password"),
        (b"%PDF-1.4\n1 0 obj", ".pdf", "is damaged"),
        (b"PK\x03\x04 cut", ".docx", "is damaged"),
        (b"", ".pdf", "is empty"),
        (b"<p>" + b"word " * 400_001, ".html", "longer than 2,000,000 characters"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_named_with_a_remedy(files, content, suffix, message):
    with pytest.raises(Unreadable, match=message):
        files.read(content, suffix)


def test_nothing_that_a_file_links_to_is_fetched(files, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("zebra")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        page = f"<link rel=stylesheet href={url}><img src={url}><iframe src={url}></iframe>Oil it."
        assert files.read(page.encode(), ".html").text == "Oil it."
        entity = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]><w:document '.encode()
        with zipfile.ZipFile(io.BytesIO(docx(b"<w:document ", entity))) as changed:
            body = changed.read("word/document.xml").replace(b"Duties", b"&x;")
        with zipfile.ZipFile(SAMPLES / "agreement.docx") as sample:
            linking = docx(sample.read("word/document.xml"), body)
        assert "zebra" not in files.read(linking, ".docx").text
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("limit", "value", "padding", "times", "message"),
    [
        ("MOST_SECONDS", 0.5, b"<w:p/>", 1 << 20, "takes over 0.5 s"),
        ("MOST_MEMORY", 160 << 20, b" ", 100 << 20, "over 160 MiB"),
    ],
)
def test_a_file_past_a_limit_is_refused_and_the_next_is_read(
    monkeypatch, limit, value, padding, times, message
):
    monkeypatch.setattr(reader, limit, value)
    with Reader("utf-8") as files:
        with pytest.raises(Unreadable, match=message):
            files.read(docx(b"<w:body>", b"<w:body>" + padding * times), ".docx")
        assert files.read(b"<p>Oil it.", ".html").text == "Oil it."


@pytest.mark.skipif(not (CORPORA / "office").exists(), reason="needs the corpus of office files")
def test_public_samples_are_read_or_named(files):
    def read(name):
        return files.read((CORPORA / "office" / name).read_bytes(), Path(name).suffix).text

    for name, message in (
        ("imagemagick-images", "scan"),
        ("libreoffice-writer-password", "locked"),
    ):
        with pytest.raises(Unreadable, match=message):
            read(f"{name}.pdf")
    columns = read("multicolumn.pdf")
    assert "two columns filled with" in columns and "consectetuer adipiscing elit" in columns
    assert "|" not in columns.partition("Table 1")[0]
    assert ("row", "Austria 8.9 83,879 Vienna German") in blocks(columns)
    assert len(blocks(read("trivial-libre-office-writer.pdf"))) == 1
    assert blocks(read("simple-list.docx")) == [("item", "Apple"), ("item", "Banana")]
    assert sentences(read("footnotes.docx"))[1:] == ["A tachyon walks into a bar.", "Fin."]
    assert read("strict-format.docx") == "Test"
