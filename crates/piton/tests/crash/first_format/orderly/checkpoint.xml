<DTS:Checkpoint xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:PackageID="{C5E80128-F8A3-C526-E750-C7F322D39E4C}" xmlns:piton="urn:piton:checkpoint" piton:Version="1" piton:Ticket="32">
  <DTS:Variables DTS:ContID="{C5E80128-F8A3-C526-E750-C7F322D39E4C}">
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="20">40</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">base</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{E2B4514F-6D7E-1071-BFB2-F82F545C264A}</DTS:Property>
      <piton:Initial DTS:DataType="20">0</piton:Initial>
      <piton:Writer Key="/{7E42FED5-D96A-09C1-0741-3FFCD6CCDA33}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="7" piton:Type="DT_DBDATE">2024-02-29</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">day</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{0A47AE31-0803-4553-4A9C-5CE31471E606}</DTS:Property>
      <piton:Initial DTS:DataType="7" piton:Type="DT_DBDATE">2000-01-01</piton:Initial>
      <piton:Writer Key="/{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="8">/tmp/nightly/inbox/b.csv</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">file</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{B8B76E53-11C2-FCEE-F0B7-791CE7FC0E4B}</DTS:Property>
      <piton:Initial DTS:DataType="8"></piton:Initial>
      <piton:Writer Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="20">0</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">item</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{A4F76FE3-77FF-E768-0BAE-838714DE546F}</DTS:Property>
      <piton:Initial DTS:DataType="20">0</piton:Initial>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="13" piton:Holds="rows">
        <piton:Rows rows="2">
          <piton:columns>
            <piton:Item name="value + 1" type="DT_I8">
              <piton:values>
                <piton:Item>"41"</piton:Item>
                <piton:Item>"42"</piton:Item>
              </piton:values>
            </piton:Item>
          </piton:columns>
        </piton:Rows>
      </DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">items</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{D5E43272-299D-453B-AE21-91DAC540BC44}</DTS:Property>
      <piton:Initial DTS:DataType="13" piton:Holds="nothing"/>
      <piton:Writer Key="/{9B0C240D-F8EE-3B76-5D8D-517D0A1E09DF}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="20">3</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">loaded</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{B5920475-CA9F-911B-E0B9-690985FAE2E0}</DTS:Property>
      <piton:Initial DTS:DataType="20">0</piton:Initial>
      <piton:Writer Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="14" piton:Type="DT_NUMERIC,10,2">12.50</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">price</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{D68B502F-EAD8-89D8-BCE7-B70B7A063DD7}</DTS:Property>
      <piton:Initial DTS:DataType="14" piton:Type="DT_NUMERIC,10,2">0.00</piton:Initial>
      <piton:Writer Key="/{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="8">a &lt;b&gt; &amp; é</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">said</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{0567CE90-A64A-876D-7AEB-F1C656FABBD0}</DTS:Property>
      <piton:Initial DTS:DataType="8"></piton:Initial>
      <piton:Writer Key="/{BDC5D17C-8819-DF3C-6E16-44959EE2BB55}"/>
    </DTS:Variable>
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">User</DTS:Property>
      <DTS:VariableValue DTS:DataType="20">423</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">total</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{88F2EFD0-3190-04E7-A50E-502CFA305B5F}</DTS:Property>
      <piton:Initial DTS:DataType="20">0</piton:Initial>
      <piton:Earlier Key="/{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}" DTS:DataType="20">42</piton:Earlier>
      <piton:Writer Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}"/>
    </DTS:Variable>
  </DTS:Variables>
  <DTS:Variables DTS:ContID="{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd" piton:Parent="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}">
    <DTS:Variable>
      <DTS:Property DTS:Name="Namespace">$Package</DTS:Property>
      <DTS:VariableValue DTS:DataType="20">40</DTS:VariableValue>
      <DTS:Property DTS:Name="ObjectName">given</DTS:Property>
      <piton:Writer Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}"/>
    </DTS:Variable>
  </DTS:Variables>
  <DTS:Container DTS:ContID="{7E42FED5-D96A-09C1-0741-3FFCD6CCDA33}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{90A528E6-1040-CDEC-7EBE-115A978BD7FC}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd" piton:Parent="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}" DTS:Result="0" DTS:PrecedenceMap=""/>
  <DTS:Container DTS:ContID="{4650D7D2-C409-C8D9-5D82-ABEE3C8CDE91}" piton:Parent="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}/{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd" DTS:Result="0" DTS:PrecedenceMap=""/>
  <DTS:Container DTS:ContID="{9B0C240D-F8EE-3B76-5D8D-517D0A1E09DF}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}" DTS:Result="1" DTS:PrecedenceMap="NY"/>
  <DTS:Container DTS:ContID="{ECA83053-A47B-5B53-76A5-5F161349521A}" piton:Parent="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}" DTS:Result="0" DTS:PrecedenceMap=""/>
  <DTS:Container DTS:ContID="{C1B7FF6B-5663-FEB7-B25E-8E056224B8C3}" piton:Parent="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}/{ECA83053-A47B-5B53-76A5-5F161349521A}" DTS:Result="0" DTS:PrecedenceMap=""/>
  <DTS:Container DTS:ContID="{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{35E92582-CDAF-04B0-4084-FF88911A4BFE}" piton:Parent="/{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}" DTS:Result="0" DTS:PrecedenceMap=""/>
  <DTS:Container DTS:ContID="{E7EC3603-0345-3B62-40AF-6AA4ACA732CE}" piton:Parent="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{BDC5D17C-8819-DF3C-6E16-44959EE2BB55}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{D4A1F154-0471-0B20-B81D-874607563026}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <DTS:Container DTS:ContID="{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}" DTS:Result="0" DTS:PrecedenceMap="Y"/>
  <piton:Run id="514304f5-0476-436d-b5aa-807a61f14593" marker_key="fca21e100d0fe7f0" package="/tmp/nightly/package.yaml" package_name="First format" started="2027-01-04T10:40:00.256371545Z" clock="2027-01-04T10:40:00.303574778Z" attempt="1" ending="failed">
    <piton:arguments sets="[]" connections="[]" path_maps="[]" checkpoint="null" run_key="null" commit_every="null" repeat_interrupted="false"/>
  </piton:Run>
  <piton:Step Key="" name="">
    <piton:verdict outcome="failed" ticket="32" ends_attempt="true">
      <piton:errors>
        <piton:Item>1</piton:Item>
      </piton:errors>
    </piton:verdict>
    <piton:settled branches="[]"/>
  </piton:Step>
  <piton:Step Key="/{7E42FED5-D96A-09C1-0741-3FFCD6CCDA33}" name="Open">
    <piton:verdict outcome="succeeded" ticket="2"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{9B0C240D-F8EE-3B76-5D8D-517D0A1E09DF}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}" name="Child">
    <piton:verdict outcome="succeeded" ticket="12"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}/{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd" name="Child\child">
    <piton:verdict outcome="succeeded" ticket="11"/>
    <piton:settled branches="[]"/>
  </piton:Step>
  <piton:Step Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}/{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd/{4650D7D2-C409-C8D9-5D82-ABEE3C8CDE91}" name="Child\child\Log">
    <piton:verdict outcome="succeeded" ticket="10"/>
    <piton:settled branches="[]"/>
  </piton:Step>
  <piton:Step Key="/{9B0C240D-F8EE-3B76-5D8D-517D0A1E09DF}" name="Fetch">
    <piton:verdict outcome="succeeded" ticket="4"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}" name="Doomed">
    <piton:started ticket="17" asks="false" markers="{}" intent="#9d0b4021a23ff3d5"/>
    <piton:verdict outcome="failed" ticket="18" message="division by zero">
      <piton:errors>
        <piton:Item>1</piton:Item>
      </piton:errors>
    </piton:verdict>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{4E2CC6FF-A8F0-05EE-F97F-54E2FED19A1A}" condition="#b6fb01e7cdb39238" held="false"/>
        <piton:Item to="{BA8F8F39-FD24-2143-88F1-6CB477FF9934}" condition="#29e09e02b81dda47" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}/{ECA83053-A47B-5B53-76A5-5F161349521A}" name="Doomed\OnError">
    <piton:verdict outcome="succeeded" ticket="21"/>
    <piton:settled branches="[]"/>
  </piton:Step>
  <piton:Step Key="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}/{ECA83053-A47B-5B53-76A5-5F161349521A}/{C1B7FF6B-5663-FEB7-B25E-8E056224B8C3}" name="Doomed\OnError\Report">
    <piton:verdict outcome="succeeded" ticket="20"/>
    <piton:settled branches="[]"/>
  </piton:Step>
  <piton:Step Key="/{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}" name="Together">
    <piton:verdict outcome="succeeded" ticket="16"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}/{35E92582-CDAF-04B0-4084-FF88911A4BFE}" name="Together\Raise">
    <piton:verdict outcome="succeeded" ticket="14"/>
    <piton:settled branches="[]"/>
  </piton:Step>
  <piton:Step Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}" name="Each file">
    <piton:loop finished="1" inside="true" errors="[]">
      <piton:items>
        <piton:files folder="inbox" pattern="*.csv">
          <piton:files>
            <piton:Item path="a.csv">
              <piton:stamp length="35" modified="1799058977296953368" hash="38d906c330e68954"/>
            </piton:Item>
            <piton:Item path="b.csv">
              <piton:stamp length="73" modified="1799058977297070683" hash="null"/>
            </piton:Item>
            <piton:Item path="c.csv" stamp="null"/>
          </piton:files>
        </piton:files>
      </piton:items>
    </piton:loop>
    <piton:verdict outcome="failed" ticket="31" ends_attempt="true">
      <piton:errors>
        <piton:Item>1</piton:Item>
        <piton:Item>1</piton:Item>
      </piton:errors>
    </piton:verdict>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{154E4944-987E-8D58-ECCA-A3F10F364EC7}" condition="#b6fb01e7cdb39238" held="false"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}/{6B8D5D6D-4C40-D84B-5977-157797D7F21F}" name="Each file\Load">
    <piton:started ticket="29" asks="false" intent="#4e229bfc9521ac8c">
      <piton:markers db="sqlite:./data.db"/>
    </piton:started>
    <piton:note>
      <piton:groups>
        <piton:Item connection="db" marked="true">
          <piton:fact complete="false">
            <piton:sources>
              <piton:Item input="/tmp/nightly/inbox/b.csv" rows="4">
                <piton:file offset="43" line="5" rows="4" hash="xxh3-128:703f557e60496dfff407c947e60fd500"/>
              </piton:Item>
            </piton:sources>
            <piton:tables>
              <piton:Item component="write" table="sales" rows="4">
                <piton:first_row>
                  <piton:Item>
                    <piton:Item>id</piton:Item>
                    <piton:Item type="DT_I8" value="&quot;4&quot;"/>
                  </piton:Item>
                  <piton:Item>
                    <piton:Item>note</piton:Item>
                    <piton:Item type="DT_WSTR" value="sale 4"/>
                  </piton:Item>
                </piton:first_row>
                <piton:last_row>
                  <piton:Item>
                    <piton:Item>id</piton:Item>
                    <piton:Item type="DT_I8" value="&quot;7&quot;"/>
                  </piton:Item>
                  <piton:Item>
                    <piton:Item>note</piton:Item>
                    <piton:Item type="DT_WSTR" value="sale 7"/>
                  </piton:Item>
                </piton:last_row>
              </piton:Item>
            </piton:tables>
            <piton:counts>
              <piton:Item>
                <piton:Item>count</piton:Item>
                <piton:Item>4</piton:Item>
              </piton:Item>
            </piton:counts>
          </piton:fact>
        </piton:Item>
      </piton:groups>
    </piton:note>
    <piton:verdict outcome="failed" ticket="30" ends_attempt="true" message="write: /tmp/nightly/inbox/b.csv, line 7: the database rejected the row with `id` = 9, `note` = &quot;sale 9&quot;: the table is closed">
      <piton:errors>
        <piton:Item>1</piton:Item>
        <piton:Item>1</piton:Item>
        <piton:Item>1</piton:Item>
      </piton:errors>
      <piton:files>
        <piton:Item>file ./inbox/b.csv</piton:Item>
      </piton:files>
    </piton:verdict>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{0B38AC22-5380-184F-D372-EE2BA0233215}" condition="#b6fb01e7cdb39238" held="false"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}/{E7EC3603-0345-3B62-40AF-6AA4ACA732CE}" name="Each file\Note">
    <piton:verdict outcome="succeeded" ticket="28"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{6B8D5D6D-4C40-D84B-5977-157797D7F21F}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{BDC5D17C-8819-DF3C-6E16-44959EE2BB55}" name="Program">
    <piton:verdict outcome="succeeded" ticket="7"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{D4A1F154-0471-0B20-B81D-874607563026}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{D4A1F154-0471-0B20-B81D-874607563026}" name="Disabled">
    <piton:verdict outcome="skipped" ticket="8"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{90A528E6-1040-CDEC-7EBE-115A978BD7FC}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Step Key="/{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}" name="Compute">
    <piton:verdict outcome="succeeded" ticket="5"/>
    <piton:settled>
      <piton:branches>
        <piton:Item to="{BDC5D17C-8819-DF3C-6E16-44959EE2BB55}" condition="#b6fb01e7cdb39238" held="true"/>
      </piton:branches>
    </piton:settled>
  </piton:Step>
  <piton:Footprint Key="" name="" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="container"/>
  </piton:Footprint>
  <piton:Footprint Key="/{7E42FED5-D96A-09C1-0741-3FFCD6CCDA33}" name="Open" alters="[]" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.parameters.1">"{\"value\":\"@region\"}"</piton:Member>
      <piton:Member Name="sql.result.row">"[[\"base\",null]]"</piton:Member>
      <piton:Member Name="sql.statement.text">INSERT INTO log VALUES (?, 40) RETURNING value</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
      <piton:Member Name="parameter $Package::region">north</piton:Member>
    </piton:inputs>
    <piton:writes>
      <piton:Item>table log in sqlite:./data.db</piton:Item>
    </piton:writes>
  </piton:Footprint>
  <piton:Footprint Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}" name="Child" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="after {D4A1F154-0471-0B20-B81D-874607563026}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="package.package.path">child.yaml</piton:Member>
      <piton:Member Name="package.parameters.1">"[\"given\",\"@base\"]"</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Footprint Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}/{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd" name="Child\child" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="./child.yaml" ran_until="null">
    <piton:definition kind="container" steps="#d7d8ea9c61c775ea"/>
  </piton:Footprint>
  <piton:Footprint Key="/{90A528E6-1040-CDEC-7EBE-115A978BD7FC}/{F72909A9-920C-538E-6606-33E25FDFC042}#1534a87c450ff1fd/{4650D7D2-C409-C8D9-5D82-ABEE3C8CDE91}" name="Child\child\Log" alters="[]" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.parameters.1">"{\"value\":\"@given\"}"</piton:Member>
      <piton:Member Name="sql.result">none</piton:Member>
      <piton:Member Name="sql.statement.text">INSERT INTO log VALUES ('child', ?)</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
    <piton:writes>
      <piton:Item>table log in sqlite:./data.db</piton:Item>
    </piton:writes>
  </piton:Footprint>
  <piton:Footprint Key="/{9B0C240D-F8EE-3B76-5D8D-517D0A1E09DF}" name="Fetch" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="after {7E42FED5-D96A-09C1-0741-3FFCD6CCDA33}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.result.rows">items</piton:Member>
      <piton:Member Name="sql.statement.text">SELECT value + 1 FROM log UNION ALL SELECT value + 2 FROM log</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
  </piton:Footprint>
  <piton:Footprint Key="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}" name="Doomed" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="after {AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.result">none</piton:Member>
      <piton:Member Name="sql.statement.text">SELECT 1 / 0</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
  </piton:Footprint>
  <piton:Footprint Key="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}/{ECA83053-A47B-5B53-76A5-5F161349521A}" name="Doomed\OnError" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="container" steps="#36c9e14e66c744cb"/>
  </piton:Footprint>
  <piton:Footprint Key="/{A3E64E28-87B4-37E4-63F7-C5FE56D0676E}/{ECA83053-A47B-5B53-76A5-5F161349521A}/{C1B7FF6B-5663-FEB7-B25E-8E056224B8C3}" name="Doomed\OnError\Report" alters="[]" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.result">none</piton:Member>
      <piton:Member Name="sql.statement.text">INSERT INTO log VALUES ('handled', 1)</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
    <piton:writes>
      <piton:Item>table log in sqlite:./data.db</piton:Item>
    </piton:writes>
  </piton:Footprint>
  <piton:Footprint Key="/{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}" name="Together" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="container" steps="#8cacd639bc695b95">
      <piton:Member Name="after {90A528E6-1040-CDEC-7EBE-115A978BD7FC}">"{\"result\":\"Success\"}"</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Footprint Key="/{AA7AE8DE-4EFA-DD9F-FC81-6CFE7244C16E}/{35E92582-CDAF-04B0-4084-FF88911A4BFE}" name="Together\Raise" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.result">none</piton:Member>
      <piton:Member Name="sql.statement.text">UPDATE log SET value = value + 100</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
    <piton:writes>
      <piton:Item>table log in sqlite:./data.db</piton:Item>
    </piton:writes>
    <piton:alters>
      <piton:Item>table log in sqlite:./data.db</piton:Item>
    </piton:alters>
  </piton:Footprint>
  <piton:Footprint Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}" name="Each file" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="container">
      <piton:Member Name="after {A3E64E28-87B4-37E4-63F7-C5FE56D0676E}">"{\"result\":\"Failure\"}"</piton:Member>
      <piton:Member Name="foreach.items.files">"{\"name\":\"FullPath\",\"pattern\":\"inbox/*.csv\"}"</piton:Member>
      <piton:Member Name="foreach.mappings.1">"{\"variable\":\"file\"}"</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Footprint Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}/{0B38AC22-5380-184F-D372-EE2BA0233215}" name="Each file\Add" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="after {6B8D5D6D-4C40-D84B-5977-157797D7F21F}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="assign.1">@[total] = @total * 10 + @loaded</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Footprint Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}/{6B8D5D6D-4C40-D84B-5977-157797D7F21F}" name="Each file\Load" alters="[]" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="after {E7EC3603-0345-3B62-40AF-6AA4ACA732CE}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="flow.components.1">"{\"kind\":{\"file_source\":{\"faults\":{\"error\":\"FailComponent\",\"truncation\":\"FailComponent\"},\"file\":{\"path\":{\"template\":[{\"expression\":\"@file\"}]}},\"format\":{\"code_page\":65001,\"has_names\":true,\"layout\":{\"csv\":{\"types\":[[\"id\",\"I8\"]]}},\"locale\":1033,\"qualifier\":\"\\\"\"},\"retain_nulls\":true}},\"name\":\"read\"}"</piton:Member>
      <piton:Member Name="flow.components.2">"{\"inputs\":[{\"output\":\"Main\"}],\"kind\":{\"row_count\":{\"variable\":\"loaded\"}},\"name\":\"count\"}"</piton:Member>
      <piton:Member Name="flow.components.3">"{\"inputs\":[{\"component\":1,\"output\":\"Main\"}],\"kind\":{\"table_destination\":{\"commit\":{\"rows\":2},\"connection\":\"db\",\"keep_identity\":true,\"keep_nulls\":true,\"rejected\":\"FailComponent\",\"table\":\"sales\"}},\"name\":\"write\"}"</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
    <piton:writes>
      <piton:Item>table sales in sqlite:./data.db</piton:Item>
    </piton:writes>
  </piton:Footprint>
  <piton:Footprint Key="/{BA8F8F39-FD24-2143-88F1-6CB477FF9934}/{E7EC3603-0345-3B62-40AF-6AA4ACA732CE}" name="Each file\Note" alters="[]" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.parameters.1">"{\"value\":\"@total\"}"</piton:Member>
      <piton:Member Name="sql.result">none</piton:Member>
      <piton:Member Name="sql.statement.text">INSERT INTO log VALUES ('file', ?)</piton:Member>
    </piton:definition>
    <piton:inputs>
      <piton:Member Name="connection db">sqlite:./data.db</piton:Member>
    </piton:inputs>
    <piton:writes>
      <piton:Item>table log in sqlite:./data.db</piton:Item>
    </piton:writes>
  </piton:Footprint>
  <piton:Footprint Key="/{BDC5D17C-8819-DF3C-6E16-44959EE2BB55}" name="Program" inputs="{}" writes="[]" alters="[]" empties="[]" acts="true" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="2027-01-04T10:40:00.268962024Z">
    <piton:definition kind="task">
      <piton:Member Name="after {F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="process.arguments.list">"[\"-c\",\"printf 'a &lt;b&gt; &amp; é'; echo ran &gt;&gt; ran.txt\"]"</piton:Member>
      <piton:Member Name="process.output_variable">said</piton:Member>
      <piton:Member Name="process.program">sh</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Footprint Key="/{D4A1F154-0471-0B20-B81D-874607563026}" name="Disabled" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition disabled="&quot;true&quot;" kind="task">
      <piton:Member Name="after {BDC5D17C-8819-DF3C-6E16-44959EE2BB55}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="sql.connection">db</piton:Member>
      <piton:Member Name="sql.result">none</piton:Member>
      <piton:Member Name="sql.statement.text">INSERT INTO log VALUES ('disabled', 0)</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Footprint Key="/{F8A9ECD3-9F18-2DD1-9541-918C6B36C78F}" name="Compute" inputs="{}" writes="[]" alters="[]" empties="[]" acts="false" session="null" session_tables="[]" session_is_lost="false" package="null" ran_until="null">
    <piton:definition kind="task">
      <piton:Member Name="after {9B0C240D-F8EE-3B76-5D8D-517D0A1E09DF}">"{\"result\":\"Success\"}"</piton:Member>
      <piton:Member Name="assign.1">@[total] = @base + 2</piton:Member>
      <piton:Member Name="assign.2">@[price] = (DT_NUMERIC,10,2)12.5</piton:Member>
      <piton:Member Name="assign.3">@[day] = (DT_DBDATE)"2024-02-29"</piton:Member>
    </piton:definition>
  </piton:Footprint>
  <piton:Marked>
    <piton:Item>db</piton:Item>
  </piton:Marked>
</DTS:Checkpoint>
